# @package _global_
# From the first 70% of the readings to the rest, without the marks of missing values.
defaults:
  - override /dataset: airquality
  - override /split: time

shift: {name: airquality}
test_fraction: 0.3
dataset:
  columns: [  # without NMHC(GT), which is missing in nine rows of ten
    "CO(GT)", "PT08.S1(CO)", "C6H6(GT)", "PT08.S2(NMHC)", "NOx(GT)", "PT08.S3(NOx)", "NO2(GT)", "PT08.S4(NO2)",
    "PT08.S5(O3)", T, RH
  ]
  drop_rows_with: [-200]
