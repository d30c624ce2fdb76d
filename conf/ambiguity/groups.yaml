# The groups' proportions may change, within a KL divergence of delta.
name: groups
_target_: drsl_cli.dro.ambiguity.groups.Groups
column: null  # that holds the groups; null takes the dataset's own
