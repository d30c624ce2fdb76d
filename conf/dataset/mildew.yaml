# From the bnlearn repository (CC BY-SA 3.0).
name: mildew
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/mildew/mildew.bif.gz
  files:
    - member: mildew.bif
      sha256: bc1cf6af78a9b289249b6805a65f83af8be9a742aca5d789188d4737b80cfd9b
