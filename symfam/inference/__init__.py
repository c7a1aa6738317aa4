"""What a factorization buys: conjugate priors, online learners, maximum entropy, GLMs and mean field."""
