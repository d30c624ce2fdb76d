# @package _global_
# The circuit on the five tests of Dong et al.
defaults:
  - override /model: circuit

skip_unavailable: true

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/circuit-paper
  sweeper:
    params:
      dataset: parkinson,airquality,energy
