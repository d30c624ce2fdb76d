# @package _global_
# Seven real shifts, five seeds. `make shift-table` runs this once for each kind of contender.
defaults:
  - override /recipe: minimax

skip_unavailable: true
tests:
  neighbours: 0
  unshifted: 0.15

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/shift-table
  sweeper:
    params:
      shift: energy,airquality,parkinson,red-to-white,white-to-red,ames,abalone
      seed: 1,2,3,4,5
