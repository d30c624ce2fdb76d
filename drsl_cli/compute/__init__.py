"""The machine: devices, threads, compiled kernels, vector instructions and CUDA graphs."""
