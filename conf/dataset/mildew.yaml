# From the bnlearn repository (CC BY-SA 3.0).
name: mildew
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/mildew/mildew.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/mildew.bif.gz
  files:
    - member: mildew.bif
      sha256: bc1cf6af78a9b289249b6805a65f83af8be9a742aca5d789188d4737b80cfd9b
