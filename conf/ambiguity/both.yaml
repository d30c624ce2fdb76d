# The rows may be reweighted within a KL ball, and then moved by delta as under wasserstein.
name: both
_target_: drsl_cli.dro.ambiguity.both.Both
kl: 0.5     # the radius of the KL ball
steps: 3    # of gradient ascent on the rows in each round; MixMG has a closed form, and takes none
reach: 3.0  # the ascent moves no row by more than this many times the radius
