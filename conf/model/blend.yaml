# @package _global_
# A robust model of a whole table, with labels, gaps and wild cells (docs/blend.md).
defaults:
  - /density@_global_
  - _self_
  - override /recipe: null  # recipes are the papers' models'

model:
  name: blend
  _target_: drsl_cli.density.blend.settings.BlendSettings
  max_components: null  # of the sharpest member; null chooses it from the table's shape
  iterations: 16        # of EM on the training rows; a quarter as many follow on all rows
