# @package _global_
# A robust model of a whole table, with labels, gaps and wild cells (docs/blend.md).
defaults:
  - /ambiguity: kl
  - override /recipe: null  # recipes are the papers' models'

model:
  name: blend
  job: drsl_cli.jobs.blend
  max_components: null  # of the sharpest member; null chooses it from the table's shape
  iterations: 16        # of EM on the training rows; a quarter as many follow on all rows

delta: 0.5       # the radius of the adversary's KL ball

test_fraction: 0.15
tests:
  jitter_fraction: 0.25
  neighbour_width: 0.2
  neighbours: 500
validation:      # for a file of your own, a column that decides which rows are held out
  group: null    # whole groups
  time: null     # the latest rows
