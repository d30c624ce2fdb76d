# The latest rows test, and those just before them validate.
name: time
_target_: drsl_cli.evaluation.density.splits.TimeSplit
column: null  # null takes dataset.time
