"""Contingency counts, and what the searches compute from them: tests of independence and scores."""
