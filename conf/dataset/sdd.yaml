# Sensorless Drive Diagnosis (Bator; UCI, CC BY 4.0).
name: sdd
kind: table
columns: [
  column_1, column_2, column_3, column_4, column_5, column_6, column_9, column_12, column_13, column_14,
  column_15, column_16, column_17, column_18, column_24, column_25, column_26, column_27, column_28,
  column_29, column_30, column_32, column_35, column_37, column_38, column_39, column_40, column_41,
  column_42
]
source:
  folder: sdd
  urls:
    - https://archive.ics.uci.edu/static/public/325/dataset+for+sensorless+drive+diagnosis.zip
    - https://archive.ics.uci.edu/ml/machine-learning-databases/00325/Sensorless_drive_diagnosis.txt
  files:
    - member: Sensorless_drive_diagnosis.txt
      sha256: 366b8c5c564a5a4d07600db9180d2871f51489104b554f6320781514059f35a9
  separator: " "
  header: false
  published_shape: [58509, 29]
