# From the bnlearn repository (CC BY-SA 3.0).
name: andes
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/andes/andes.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/andes.bif.gz
  files:
    - member: andes.bif
      sha256: 2330f233405fbbdf2a485651edd4130d3d09f816e81cb7056842ae6021edabe4
