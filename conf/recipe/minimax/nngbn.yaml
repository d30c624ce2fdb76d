game:
  max_weight: null
  averaging: 0.01
  selection: worst_case
  tolerance: 5.0e-3
em:
  update: exact
  covariance_floor: 1.0e-4
graph: intended
loss: row
shuffle: true
precision_offset: 1
