# Wine Quality (Cortez et al.; UCI, CC BY 4.0), from Jason Brownlee's copies: red wines, then white.
name: wine
kind: table
columns: [
  fixed_acidity, volatile_acidity, citric_acid, residual_sugar, chlorides, free_sulfur_dioxide,
  total_sulfur_dioxide, density, pH, sulphates, alcohol
]
group: quality
source:
  folder: tables
  urls:
    - https://raw.githubusercontent.com/jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f/{file}
  files:
    - member: winequality-red.csv
      sha256: c9614512e980f1cbd221c796daa97f00c4898c3cd1716863abac60f6cd1a522e
    - member: winequality-white.csv
      sha256: 659d419fff887f225bf977d20520bb64a64cae203e460087f809721d4430ba27
  header: false
  names: [
    fixed_acidity, volatile_acidity, citric_acid, residual_sugar, chlorides, free_sulfur_dioxide,
    total_sulfur_dioxide, density, pH, sulphates, alcohol, quality
  ]
