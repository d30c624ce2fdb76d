# From the bnlearn repository (CC BY-SA 3.0).
name: link
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/link/link.bif.gz
  files:
    - member: link.bif
      sha256: 19299d5710d9a59b8812e0c811bbabb1230d3e42801d297c7f90dffb4fc1c59e
