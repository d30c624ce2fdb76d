# The settings that reproduce the published tables. Each model's are in paper/.
defaults:
  - optional paper@_here_: ${model}

name: paper
