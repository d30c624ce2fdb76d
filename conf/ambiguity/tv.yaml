# Weights r on the rows with mean(|r - 1|) / 2 <= delta. One row may get all that is moved, so set trim.
name: tv
_target_: drsl_cli.dro.ambiguity.tv.TotalVariation
