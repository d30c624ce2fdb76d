# @package _global_
# The 24 rows of Li and Ziebart's table, with Auto beside the published methods.
defaults:
  - override /model: skeleton

skip_unavailable: true
methods: [Wass, KL, Reg, MMPC, GRaSP, Wass+HC, KL+HC, Reg+HC, MMPC+HC, GRaSP+HC, HC, Auto, Auto+HC, Auto+Order]
noise_level: ${oc.select:experiment.noise_levels.${dataset.name}.${noise},0.2}

experiment:
  noise_levels: # the rows that the paper ran at another level than 0.2
    cancer: {huber: 0.5}
    sachs: {independent: 0.5}

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/skeleton-table
  sweeper:
    params:
      dataset: alarm,backache,voting,sachs,asia,survey,cancer,earthquake
      noise: none,huber,independent
