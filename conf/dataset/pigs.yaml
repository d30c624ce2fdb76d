# From the bnlearn repository (CC BY-SA 3.0).
name: pigs
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/pigs/pigs.bif.gz
  files:
    - member: pigs.bif
      sha256: 1d474376703784f755048daa0fd1ce0be89b5676254e08256c3424e3e4caf805
