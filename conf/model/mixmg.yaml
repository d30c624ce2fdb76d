# @package _global_
# Mixtures of full-covariance Gaussians (Dong et al., Table 2).
defaults:
  - /density@_global_
  - _self_

model:
  name: mixmg
  _target_: drsl_cli.density.settings.MixMGSettings
  components: [3, 4, 5, 6, 7, 8, 9]
  mle_iterations: 100
  baseline_floor: 0.01  # of MLE+floor, which is tested beside a guard

rounds: 150
epsilon: 1.0e-5  # the relative tolerance of the adversary's temperature
guard: null      # the share of probability kept for rows unlike any in training, such as 0.05
