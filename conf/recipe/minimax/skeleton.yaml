# The repaired optimiser for Wass.
start: zero     # uniform or zero
steps: 500
batch: null     # null takes all the rows
rate: 0.1
decay: true
search: ascent  # greedy, ascent or exact
starts: 10      # of the greedy search: a number, or all
