"""Comparing structure learners, and the protocol of Li and Ziebart (NeurIPS 2023)."""
