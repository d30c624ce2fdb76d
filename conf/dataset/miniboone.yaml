# MiniBooNE (Roe; UCI, CC BY 4.0), as prepared by Papamakarios et al.
name: miniboone
kind: array
source:
  folder: miniboone
  urls:
    - https://zenodo.org/records/1161203/files/data.tar.gz
    - https://zenodo.org/api/records/1161203/files/data.tar.gz/content
  files:
    - member: data/miniboone/data.npy
      sha256: 22f76243ec6148cfc7178801312d06290922219d182da76d3b60b300e71fb0d9
  keep_archive: true  # 857 MB, and hepmass is in it too
  published_shape: [36488, 43]
