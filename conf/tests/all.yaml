# The paper's tests, three further shifts, and an attack.
defaults:
  - paper
  - _self_

name: all
shifted: true
moved: 0.1
