# @package _global_
# Mixtures of full-covariance Gaussians (Dong et al., Table 2).
defaults:
  - /ambiguity: kl

model:
  name: mixmg
  job: drsl_cli.jobs.mixmg
  components: [3, 4, 5, 6, 7, 8, 9]
  mle_iterations: 100
  baseline_floor: 0.01  # of MLE+floor, which is tested beside a guard

delta: 0.5       # the radius of the adversary's KL ball
rounds: 150
epsilon: 1.0e-5  # the relative tolerance of the adversary's temperature
guard: null      # the share of probability kept for rows unlike any in training, such as 0.05

test_fraction: 0.15
tests:
  jitter_fraction: 0.25
  neighbour_width: 0.2
  neighbours: 500
validation:      # for a file of your own, a column that decides which rows are held out
  group: null    # whole groups
  time: null     # the latest rows
