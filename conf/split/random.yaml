# The paper's split.
name: random
_target_: drsl_cli.evaluation.density.splits.RandomSplit
