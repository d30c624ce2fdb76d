"""Robust density estimation. Takes tensors and settings; knows nothing of files."""
