# From the bnlearn repository (CC BY-SA 3.0).
name: cancer
kind: network
noise_states: own
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/cancer/cancer.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/cancer.bif.gz
  files:
    - member: cancer.bif
      sha256: 05d4ea00a758450eed6fe68ea6de4da05ce0e3e919bd3e8ff7f0bc80a1db4b48
