# @package _global_
# What the new trees and the channel add. Each run's MLE row is the one without the adversary.
defaults:
  - override /model: circuit

skip_unavailable: true
tests:
  neighbours: 0
model:
  label_channel: ${model.channel}

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/circuit-ablation
  sweeper:
    params:
      dataset: parkinson,dna
      recipe.new_trees: 0,2
      model.channel: 0,0.01
