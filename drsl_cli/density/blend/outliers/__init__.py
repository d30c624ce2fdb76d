"""The small blends that score rows and cells as outliers."""
