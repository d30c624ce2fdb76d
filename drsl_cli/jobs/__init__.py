"""One run from settings to a folder of results: dataset, fit, evaluation, files."""
