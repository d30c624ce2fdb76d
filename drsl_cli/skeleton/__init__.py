"""Robust skeleton learning. Takes arrays and settings; knows nothing of files."""
