# HEPMASS (Baldi et al.; UCI, CC BY 4.0), as prepared by Papamakarios et al.
name: hepmass
kind: hepmass
rows: 150000
source:
  folder: hepmass
  urls:
    - https://zenodo.org/records/1161203/files/data.tar.gz
    - https://zenodo.org/api/records/1161203/files/data.tar.gz/content
  files:
    - member: data/hepmass/1000_train.csv
      sha256: 83d57fa9cf518cd66ea43051d5919f531faeac340815730424c24f4e03ddd6f7
    - member: data/hepmass/1000_test.csv
      sha256: 6cbfbcac39d1b6b4d987b2d2efabf2e97ca57adb63d06221ae657e229fbee673
  keep_archive: true  # 857 MB, and miniboone is in it too
  published_shape: [150000, 21]
