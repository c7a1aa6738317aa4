"""The little that differs between JAX and PyTorch. Each file defines the same names, for those of `traced`."""
