game:
  max_weight: 143.016  # above this, the r^r in the authors' code overflows
  averaging: null
  selection: mean
  tolerance: null
new_trees: 2  # how often the trees are learnt again from the adversary's weights
