# @package _global_
# From the first 70% of the readings to the rest.
defaults:
  - override /dataset: energy
  - override /split: time

shift: {name: energy}
test_fraction: 0.3
