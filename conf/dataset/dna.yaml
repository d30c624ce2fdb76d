# Sixty bases around a splice junction, in three bits each.
# One of the standard binary sets (Lowd and Davis, 2010; Van Haaren and Davis, 2012), with its fixed split.
name: dna
kind: binary
flips: 0.05  # the share of the test rows' bits that the test `flip` turns over
source:
  folder: binary
  urls:
    - https://raw.githubusercontent.com/UCLA-StarAI/Density-Estimation-Datasets/37d53c1a8ba488d0a39e8c64bd3387577080b143/datasets/dna/{file}
  files:
    - member: dna.train.data
      sha256: bb8de0ca4b6ad9b610036b7a302962ebecd4b504354b14c02c7d0bee48d207d9
    - member: dna.valid.data
      sha256: 4b0fc89cda5eaf5c75926e281afb6af99de194a546070d5b81b524ba251f4f3f
    - member: dna.test.data
      sha256: fec3ae7b26804020a9c43c99828441c5e08bb76b23719368a74ad2b09af99100
  header: false
  published_shape: [3186, 180]
