game:
  max_weight: null
  averaging: 0.01
  selection: worst_case
  tolerance: 5.0e-3
