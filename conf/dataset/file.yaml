# Your own table (CSV, xlsx, Parquet or another format of docs/your-data.md), or a network in BIF.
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
keep_markers: null  # true: numbers such as -999 are values, not marks of a missing cell
columns: null
exclude: null
sheet: null
keep_case: null  # true: labels that differ only in letter case are different states
units: null  # true: skip the row below the header
keep_summaries: null  # true: rows such as Total and Mean are data
day_first: null  # in the dates of validation.time, whether 01/02/2024 is in February
kinds: null  # number, count or label, by column: {zip:label,age:number}

# For a network.
bins: null  # a number, or cuts as [18,65]; by column as {age:[18,65],pay:4}. null is auto, and 2 cuts at the median
blanks: gap  # gap, state (a blank is an answer) or drop (leave its row out)
