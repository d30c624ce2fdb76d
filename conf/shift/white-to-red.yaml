# @package _global_
# From white wines to red.
defaults:
  - override /dataset: wine

shift: {name: white-to-red}
dataset:
  test_rows: {column: file, among: [winequality-red.csv]}
auto_delta: {test: gaussian}  # the validation rows are random ones, so delta=auto shifts them
