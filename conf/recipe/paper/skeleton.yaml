# The authors' schedule for Wass.
start: uniform  # uniform or zero
steps: 200
batch: 500      # null takes all the rows
rate: 1.0
decay: false
search: greedy  # greedy, ascent or exact
starts: 10      # of the greedy search: a number, or all
