"""What a factorization buys: new families, conjugate priors, online learners, maximum entropy, GLMs and mean field.

Each states a new density and sends it through the engine. `methods` is the only module here that `Family` imports.
"""
