# @package _global_
# A shortened pass through all three models, on embedded data. Each model's cuts are in quick/.
reduced: true

hydra:
  mode: MULTIRUN
  run:
    dir: outputs/quick
  sweeper:
    params:
      model: mixmg,nngbn,skeleton
