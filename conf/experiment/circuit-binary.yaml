# @package _global_
# The circuit on four standard binary sets. Its MLE row is what delta=0 gives.
defaults:
  - override /model: circuit

skip_unavailable: true
tests:
  neighbours: 0

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/circuit-binary
  sweeper:
    params:
      dataset: nltcs,plants,jester,dna
