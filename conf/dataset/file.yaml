# Your own table (CSV, TSV, xlsx, Parquet or npy), or a network in BIF.
name: file
kind: file
path: null
noise_states: new

# How to read a table. Whatever stays null is worked out from the file.
separator: null  # one character, or comma, semicolon, tab, space or pipe
decimal: null  # point or comma
encoding: null
header: null  # the header's line, from 1, or none
missing: null  # markers of a missing cell, beside the usual ones
columns: null
exclude: null
sheet: null
keep_case: null  # true: labels that differ only in letter case are different states
