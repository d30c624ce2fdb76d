# @package _global_
# What every density's run has, whatever the model (docs/density.md).
defaults:
  - /split: random
  - /ambiguity: kl
  - /tests: paper

model:
  job: drsl_cli.jobs.density

delta: 0.5  # the radius of the ambiguity set, or auto (docs/adversaries.md)
auto_delta:
  radii: [0.05, 0.1, 0.2, 0.4, 0.8]  # and 0
  test: null  # a corruption for validation rows that are picked at random, such as gaussian
trim: 0     # the fraction of the rows, the worst, that is set aside before the adversary answers

test_fraction: 0.15
validation:    # for a file of your own, a column that decides which rows are held out
  group: null  # whole groups
  time: null   # the latest rows
