# From the bnlearn repository (CC BY-SA 3.0).
name: water
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/water/water.bif.gz
  files:
    - member: water.bif
      sha256: 433a1c1a795e6a26d4ea41e1916982e7af9c7fff236438f4d4006bbacd226661
