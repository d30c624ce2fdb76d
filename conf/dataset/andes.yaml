# From the bnlearn repository (CC BY-SA 3.0).
name: andes
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/andes/andes.bif.gz
  files:
    - member: andes.bif
      sha256: 2330f233405fbbdf2a485651edd4130d3d09f816e81cb7056842ae6021edabe4
