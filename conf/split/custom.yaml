# A split of your own (docs/extending.md).
name: custom
_target_: null
