# Weights r on the rows with mean((r - 1)^2) <= delta.
name: chi2
_target_: drsl_cli.dro.ambiguity.chi2.ChiSquared
