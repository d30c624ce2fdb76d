"""Blend: a weighted average of Student t mixtures over a whole table. docs/blend.md describes it."""
