"""Mathematics that every stage shares: domains, exact and precise evaluation, signs, tails and time limits."""
