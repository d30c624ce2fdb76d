# The settings that solve the minimax problem as stated. Each model's are in minimax/.
defaults:
  - optional minimax@_here_: ${model}

name: minimax
