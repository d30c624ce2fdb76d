# The paper's adversary: weights r on the rows with mean(r log r) <= delta.
name: kl
_target_: drsl_cli.dro.ambiguity.kl.KL
