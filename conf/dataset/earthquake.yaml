# From the bnlearn repository (CC BY-SA 3.0).
name: earthquake
kind: network
noise_states: own
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/earthquake/earthquake.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/earthquake.bif.gz
  files:
    - member: earthquake.bif
      sha256: 74dd131e2c6437a39de17f2963d2d16fadd91e70450d1fc20501df05e8dc4f2e
