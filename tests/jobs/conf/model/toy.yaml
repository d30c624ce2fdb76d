# @package _global_
model:
  name: toy
  job: tests.jobs.toy

steps: 3
rate: 0.5
words: [a, b]
fault: none
tuned: false # whether it reports validation figures
