# @package _global_
# Table 2 of Dong et al.: MixMG on the nine datasets.
defaults:
  - override /model: mixmg

skip_unavailable: true

experiment:
  vae_epochs: 250 # for mnist; dataset.vae.epochs would be an unknown key to the other jobs

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/table2
  sweeper:
    params:
      dataset: parkinson,airquality,energy,superconduct,onlinenews,sdd,miniboone,hepmass,mnist
