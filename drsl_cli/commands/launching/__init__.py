"""From composed configs to running jobs."""
