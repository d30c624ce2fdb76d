# @package _global_
# A density of your own, as in model._target_=my.Flow +model.width=64 (docs/extending.md).
defaults:
  - /density@_global_
  - _self_

model:
  name: custom
  _target_: null

rounds: 150      # each calls the model's fit once for DRSL, and once for MLE
epsilon: 1.0e-5  # the relative tolerance of the adversary's temperature
guard: null      # the share of probability kept for rows unlike any in training, such as 0.05
