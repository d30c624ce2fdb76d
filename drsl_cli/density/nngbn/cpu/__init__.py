"""Training on a CPU with compiled kernels.

numba's cache watches only a kernel's own file: delete `__pycache__` after changing what it imports.
"""
