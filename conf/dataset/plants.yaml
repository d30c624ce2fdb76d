# The 69 states and provinces in which each plant grows.
# One of the standard binary sets (Lowd and Davis, 2010; Van Haaren and Davis, 2012), with its fixed split.
name: plants
kind: binary
flips: 0.05  # the share of the test rows' bits that the test `flip` turns over
source:
  folder: binary
  urls:
    - https://raw.githubusercontent.com/UCLA-StarAI/Density-Estimation-Datasets/37d53c1a8ba488d0a39e8c64bd3387577080b143/datasets/plants/{file}
  files:
    - member: plants.train.data
      sha256: 1fb1219ff94068d12a563f9e81f8889a1885f41e867884cff608669300c6848f
    - member: plants.valid.data
      sha256: 47834ed318b2d74f48e4b083226ef47fd446d41986012ceae19d230574821b34
    - member: plants.test.data
      sha256: 95f53c033cd1d86467aec2610dc5bfe014534206c2da4919f73bcab246ab8755
  header: false
  published_shape: [23215, 69]
