# @package _global_
# An adversary on the papers' tests, and under attack. `make shift-table` runs this for each kind.
defaults:
  - override /recipe: minimax

skip_unavailable: true
tests:
  moved: 0.1

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/adversaries
  sweeper:
    params:
      dataset: parkinson,airquality,energy
