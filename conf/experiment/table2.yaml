# @package _global_
# Table 2 of Dong et al.: MixMG on the nine datasets.
defaults:
  - override /model: mixmg

skip_unavailable: true

experiment:
  # A number trains mnist's encoder instead of using the authors'. The other jobs have no dataset.vae.epochs.
  vae_epochs: null

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/table2
  sweeper:
    params:
      dataset: parkinson,airquality,energy,superconduct,onlinenews,sdd,miniboone,hepmass,mnist
