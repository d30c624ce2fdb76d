# A set of your own, as in examples/own_ambiguity.py: ambiguity=custom ambiguity._target_=MODULE.CLASS
# Give its arguments as +ambiguity.NAME=VALUE.
name: custom
_target_: null
