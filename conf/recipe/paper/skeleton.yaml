# The authors' schedule for Wass.
start: uniform  # uniform or zero
steps: 200
batch: 500      # null takes all the rows
rate: 1.0
decay: false
search: greedy  # greedy, ascent or exact
starts: 10      # of the greedy search: a number, or all

# The baselines as the authors ran them.
mmpc_freedom: full       # full or observed: the degrees of freedom of MMPC's tests
column_order: shuffled   # shuffled, canonical or given
set_copies_aside: false  # whether a column that is a function of another is attached after the search
