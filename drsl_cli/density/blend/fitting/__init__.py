"""Fitting a blend. Applying one imports nothing from here."""
