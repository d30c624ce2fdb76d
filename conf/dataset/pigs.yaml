# From the bnlearn repository (CC BY-SA 3.0).
name: pigs
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/pigs/pigs.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/pigs.bif.gz
  files:
    - member: pigs.bif
      sha256: 1d474376703784f755048daa0fd1ce0be89b5676254e08256c3424e3e4caf805
