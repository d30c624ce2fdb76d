# From the bnlearn repository (CC BY-SA 3.0).
name: alarm
kind: network
noise_states: new
source:
  folder: networks
  urls:
    - https://www.bnlearn.com/bnrepository/alarm/alarm.bif.gz
    - https://raw.githubusercontent.com/pgmpy/example_models/920f4e03fce2a319af0fbc8dc6fad1ac99ff4318/discrete/alarm.bif.gz
  files:
    - member: alarm.bif
      sha256: 701e6c561f71b55669070c29614f0724b761289aa2c4a35bcc97b638ee881fa2
