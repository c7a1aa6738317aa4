"""What JAX and PyTorch modules carry. It is written once, in the names of a file of `frameworks`.

No branch here depends on a value, and no derivative has a rule of its own: each function is smooth as written, so
that any transformation of either framework applies to it, to any order.
"""
