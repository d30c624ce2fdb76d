# @package _global_
# From red wines to white.
defaults:
  - override /dataset: wine

shift: {name: red-to-white}
dataset:
  test_rows: {column: file, among: [winequality-white.csv]}
auto_delta: {test: gaussian}  # the validation rows are random ones, so delta=auto shifts them
