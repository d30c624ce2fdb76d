# From the bnlearn repository (CC BY-SA 3.0).
name: water
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/water/water.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/water.bif.gz
  files:
    - member: water.bif
      sha256: 433a1c1a795e6a26d4ea41e1916982e7af9c7fff236438f4d4006bbacd226661
