# @package _global_
# Table 3 of Dong et al.: NN-GBN on the datasets of Table 2.
defaults:
  - table2
  - override /model: nngbn
  - _self_

hydra:
  run:
    dir: outputs/table3
