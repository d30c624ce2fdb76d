# Parkinsons Telemonitoring (Tsanas and Little; UCI, CC BY 4.0).
name: parkinson
kind: table
columns: [
  test_time, motor_UPDRS, total_UPDRS, "Jitter(Abs)", "Jitter:RAP", "Jitter:PPQ5", "Shimmer(dB)",
  "Shimmer:APQ3", "Shimmer:APQ5", "Shimmer:APQ11", NHR, HNR, RPDE, DFA, PPE
]
group: "subject#"
source:
  folder: parkinson
  urls:
    - https://archive.ics.uci.edu/static/public/189/parkinsons+telemonitoring.zip
  files:
    - member: parkinsons_updrs.data
      sha256: f2c7d5025dec4e92e7feae367a5f7ccf58789a10ac6b54bdf15976c599f9dd39
  published_shape: [5875, 15]
