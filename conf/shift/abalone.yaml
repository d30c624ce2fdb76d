# @package _global_
# From infant abalones to adults.
defaults:
  - override /dataset: abalone

shift: {name: abalone}
dataset:
  test_rows: {column: sex, among: [F, M]}
auto_delta: {test: gaussian}  # the validation rows are random ones, so delta=auto shifts them
