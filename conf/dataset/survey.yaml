# From the bnlearn repository (CC BY-SA 3.0).
name: survey
kind: network
noise_states: own
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/survey/survey.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/survey.bif.gz
  files:
    - member: survey.bif
      sha256: 3698ccc0f1f74b9f935617d91989e4cdb39edb5360b558216af64047fc88b3b0
