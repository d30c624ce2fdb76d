# From the bnlearn repository (CC BY-SA 3.0).
name: link
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/link/link.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/link.bif.gz
  files:
    - member: link.bif
      sha256: 19299d5710d9a59b8812e0c811bbabb1230d3e42801d297c7f90dffb4fc1c59e
