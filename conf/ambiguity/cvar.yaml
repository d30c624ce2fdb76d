# Weights r <= exp(delta) on the rows: all the weight may go to the worst exp(-delta) of them.
name: cvar
_target_: drsl_cli.dro.ambiguity.cvar.CVaR
