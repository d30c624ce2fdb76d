# Whole groups test, and other whole groups validate.
name: group
_target_: drsl_cli.evaluation.density.splits.GroupSplit
column: null  # null takes dataset.group
