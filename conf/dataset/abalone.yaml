# Abalone (Nash et al.; UCI, CC BY 4.0), from Jason Brownlee's copy: the seven measurements.
name: abalone
kind: table
columns: [length, diameter, height, whole_weight, shucked_weight, viscera_weight, shell_weight]
group: rings
source:
  folder: tables
  urls:
    - https://raw.githubusercontent.com/jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f/{file}
  files:
    - member: abalone.csv
      sha256: eb2de13be807e9bb9ec4128b9c89b98ab23d7739121cfd17b7dde69b46ba7bf6
  header: false
  names: [sex, length, diameter, height, whole_weight, shucked_weight, viscera_weight, shell_weight, rings]
