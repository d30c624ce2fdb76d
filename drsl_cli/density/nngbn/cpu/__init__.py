"""Training on a CPU with compiled kernels.

numba's cache watches only a kernel's own file: touch trainer.py and layers.py after changing what they import.
"""
