# Sixteen tasks of daily living, from the National Long Term Care Survey.
# One of the standard binary sets (Lowd and Davis, 2010; Van Haaren and Davis, 2012), with its fixed split.
name: nltcs
kind: binary
flips: 0.05  # the share of the test rows' bits that the test `flip` turns over
source:
  folder: nltcs
  urls:
    - https://raw.githubusercontent.com/UCLA-StarAI/Density-Estimation-Datasets/37d53c1a8ba488d0a39e8c64bd3387577080b143/datasets/nltcs/{file}
  files:
    - member: nltcs.train.data
      sha256: e547a7aedad1dd2f7177030881ab1b92c7e24ae5464c71a0f1f89daecaf52b30
    - member: nltcs.valid.data
      sha256: 93bbbf5c6febdc9bc6e5b5bfab636f4dc0685ab2896d24b23dd267794c3bfcf6
    - member: nltcs.test.data
      sha256: f9ffa6b74b27dc03bee3203d157ee31079e80b13be40d0c0093d635c25aed523
  header: false
  published_shape: [21574, 16]
