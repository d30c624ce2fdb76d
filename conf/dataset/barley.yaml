# From the bnlearn repository (CC BY-SA 3.0).
name: barley
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/barley/barley.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/barley.bif.gz
  files:
    - member: barley.bif
      sha256: 1250e958b3d8ca87ccf8af9584de8baa18da667fbccbf4e0efa2a33e112fe346
