# Ratings of 100 jokes, as liked or not.
# One of the standard binary sets (Lowd and Davis, 2010; Van Haaren and Davis, 2012), with its fixed split.
name: jester
kind: binary
flips: 0.05  # the share of the test rows' bits that the test `flip` turns over
source:
  folder: binary
  urls:
    - https://raw.githubusercontent.com/UCLA-StarAI/Density-Estimation-Datasets/37d53c1a8ba488d0a39e8c64bd3387577080b143/datasets/jester/{file}
  files:
    - member: jester.train.data
      sha256: dd93578c3359d5b234bb278bf0901c5215d83b910f7d51d7c91951a0a4c244cd
    - member: jester.valid.data
      sha256: 91df833941e189265345898d3f63211560c2456df599f34beee8e95381ee7524
    - member: jester.test.data
      sha256: 346044fb561cf18f284f7e9d5896178b03048991b6ebb6f7482885fccbc16082
  header: false
  published_shape: [14116, 100]
