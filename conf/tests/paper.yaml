# The five tests of Dong et al., and the worst case (docs/density.md).
name: paper
delta: 0.5             # the radius of the worst cases, whatever the game's
noise: 0.2             # the largest change to a cell in the Gaussian test
jitter_fraction: 0.25
neighbour_width: 0.2
neighbours: 500        # 0 leaves out the two tests of neighbours
moved: null            # the radius of an attack that moves the test rows, such as 0.1
unshifted: 0           # the fraction of the training rows that is kept back as one more test
shifted: false         # whether to take the shifts below, as a run with a guard always does
extra: {}              # tests of your own, as in +tests.extra.blur._target_=my.Blur

corruptions:
  gaussian:
    _target_: drsl_cli.evaluation.density.corruptions.GaussianNoise
    amplitude: ${tests.noise}
  jitter:
    _target_: drsl_cli.evaluation.density.corruptions.Jitter
    fraction: ${tests.jitter_fraction}
shifts:
  subpopulation:
    _target_: drsl_cli.evaluation.density.corruptions.Subpopulation
  heavy_tails:
    _target_: drsl_cli.evaluation.density.corruptions.HeavyTails
  drift:
    _target_: drsl_cli.evaluation.density.corruptions.Drift
