game:
  max_weight: null
  averaging: 0.01
  selection: worst_case
  tolerance: 5.0e-3
new_trees: 2  # how often the trees are learnt again from the adversary's weights
