"""Training on a CPU with compiled kernels."""
