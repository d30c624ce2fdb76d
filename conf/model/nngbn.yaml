# @package _global_
# A mixture over a few columns, times a Gaussian network that a neural network computes from them
# (Dong et al., Table 3).
defaults:
  - /ambiguity: kl

model:
  name: nngbn
  job: drsl_cli.jobs.nngbn
  components: 3
  peak_rates: [1.0e-2, 3.3e-3, 1.0e-3]
  weight_decays: [1.0e-3, 1.0e-4]
  starts: 4
  start_epochs: 25        # for every start
  warm_up_epochs: 25      # more, for the best start of each grid point
  mixture_iterations: 50  # in the first and the last round
  max_features: 128       # a cap on the last block's width

delta: 0.5       # the radius of the adversary's KL ball
rounds: 150
epsilon: 1.0e-5  # the relative tolerance of the adversary's temperature
guard: null      # the share of probability kept for rows unlike any in training, such as 0.05

test_fraction: 0.15
tests:
  jitter_fraction: 0.2
  neighbour_width: 0.1
  neighbours: 500
validation:      # for a file of your own, a column that decides which rows are held out
  group: null    # whole groups
  time: null     # the latest rows
