# Air Quality (De Vito et al.; UCI, CC BY 4.0). -200 marks a missing value, and stays a number as in the paper.
name: airquality
kind: table
columns: [
  "CO(GT)", "PT08.S1(CO)", "NMHC(GT)", "C6H6(GT)", "PT08.S2(NMHC)", "NOx(GT)", "PT08.S3(NOx)", "NO2(GT)",
  "PT08.S4(NO2)", "PT08.S5(O3)", T, RH
]
time: [Date, Time]
time_format: "%d/%m/%Y %H.%M.%S"
source:
  folder: airquality
  urls:
    - https://archive.ics.uci.edu/static/public/360/air+quality.zip
  files:
    - member: AirQualityUCI.csv
      sha256: 13277ae5d8581e80b7be09d47c7d3d06fe9b8e957078f2cf6e859f955e62f996
  separator: ";"
  decimal: ","
  published_shape: [9357, 12]
