# The rows may move, by delta standard deviations a column in root mean square.
name: wasserstein
_target_: drsl_cli.dro.ambiguity.wasserstein.Wasserstein
steps: 3    # of gradient ascent on the rows in each round; MixMG has a closed form, and takes none
reach: 3.0  # the ascent moves no row by more than this many times the radius
