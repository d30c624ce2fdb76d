game:
  max_weight: 143.016  # above this, the r^r in the authors' code overflows
  averaging: null
  selection: mean
  tolerance: null
em:
  update: published
  covariance_floor: 1.0e-4
graph: published
loss: batch
shuffle: false
precision_offset: 0
