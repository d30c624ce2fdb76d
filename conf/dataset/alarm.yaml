# From the bnlearn repository (CC BY-SA 3.0).
name: alarm
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/alarm/alarm.bif.gz
  files:
    - member: alarm.bif
      sha256: 701e6c561f71b55669070c29614f0724b761289aa2c4a35bcc97b638ee881fa2
