# @package _global_
# What every density's run has, whatever the model (docs/density.md).
defaults:
  - /split: random
  - /ambiguity: kl
  - /tests: paper

model:
  job: drsl_cli.jobs.density

delta: 0.5  # the radius of the adversary's ambiguity set
test_fraction: 0.15
validation:    # for a file of your own, a column that decides which rows are held out
  group: null  # whole groups
  time: null   # the latest rows
