# The repaired optimiser for Wass.
start: zero     # uniform or zero
steps: 500
batch: null     # null takes all the rows
rate: 0.1
decay: true
search: ascent  # greedy, ascent or exact
starts: 10      # of the greedy search: a number, or all

# For every method.
mmpc_freedom: observed   # full or observed: the degrees of freedom of MMPC's tests
column_order: canonical  # shuffled, canonical or given
set_copies_aside: true   # whether a column that is a function of another is attached after the search
