# The paper's tests, and three further shifts.
defaults:
  - paper
  - _self_

name: all
shifted: true
