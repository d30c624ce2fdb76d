# @package _global_
# From subjects 1 to 30 to the other 12.
defaults:
  - override /dataset: parkinson
  - override /split: group

shift: {name: parkinson}
dataset:
  test_rows: {column: "subject#", at_least: 31}
