"""Output folders: what they hold, and whether their results still stand."""
