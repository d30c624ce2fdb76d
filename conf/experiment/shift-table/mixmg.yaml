# @package _global_
defaults:
  - override /recipe: minimax

model:
  components: [3, 6, 9]
