"""EM's passes over the rows as compiled kernels."""
