"""Graphs from counts: tests of independence, scores and searches."""
