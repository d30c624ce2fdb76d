# The test rows are those of another file, and the whole dataset is learnt from.
name: file
_target_: drsl_cli.evaluation.density.splits.FileSplit
path: null
