# Appliances Energy Prediction (Candanedo et al.; UCI, CC BY 4.0).
name: energy
kind: table
columns: [
  T1, RH_1, T2, RH_2, T3, RH_3, T4, RH_4, T5, RH_5, T6, RH_6, T7, RH_7, T8, RH_8, T9, RH_9, T_out,
  Press_mm_hg, RH_out, Windspeed, Visibility, Tdewpoint
]
time: date
time_format: "%Y-%m-%d %H:%M:%S"
source:
  folder: energy
  urls:
    - https://archive.ics.uci.edu/static/public/374/appliances+energy+prediction.zip
  files:
    - member: energydata_complete.csv
      sha256: 2820bf712ad0275cb18b85a05250926100d8e65ebb9f4d2d016ca91ea152a25d
  published_shape: [19735, 24]
