# From the bnlearn repository (CC BY-SA 3.0).
name: sachs
kind: network
noise_states: own
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/sachs/sachs.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/sachs.bif.gz
  files:
    - member: sachs.bif
      sha256: b7bd3931192f9e529f0f88bba15fca6cc61ba3c805d5c8ae57eba57ed3b332ec
