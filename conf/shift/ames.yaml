# @package _global_
# From houses built before 1970 to later ones.
defaults:
  - override /dataset: ames
  - override /split: time

shift: {name: ames}
dataset:
  test_rows: {column: Year.Built, at_least: 1970}
