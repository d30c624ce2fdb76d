# From the bnlearn repository (CC BY-SA 3.0).
name: cancer
kind: network
noise_states: own
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/cancer/cancer.bif.gz
  files:
    - member: cancer.bif
      sha256: 05d4ea00a758450eed6fe68ea6de4da05ce0e3e919bd3e8ff7f0bc80a1db4b48
