# MNIST (LeCun, Cortes and Burges; CC BY-SA 3.0), encoded by the VAE that Dong et al. published.
name: mnist
kind: mnist
# Giving any of these trains a VAE instead, once. Those left null then take the values in the comments.
vae:
  epochs: ${oc.select:experiment.vae_epochs,null}  # 250; a preset that sweeps over datasets can pass it on
  latent_dimensions: null  # 20
  batch_size: null  # 1024
  learning_rate: null  # 0.002, the peak of one cycle
  warm_up: null  # 0.25
  kl_weight: null  # 0.0005
  seed: null  # 7; apart from the run's seed, so that runs with other seeds share the encoder
source:
  folder: mnist
  urls:
    - https://ossci-datasets.s3.amazonaws.com/mnist/{file}.gz
    - https://storage.googleapis.com/cvdf-datasets/mnist/{file}.gz
  files:
    - member: train-images-idx3-ubyte
      sha256: ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db
    - member: t10k-images-idx3-ubyte
      sha256: 0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7
  published_shape: [70000, 20]
  encoder:  # Its repository has no licence, so drsl downloads the file and does not ship it.
    folder: mnist
    urls:
      - https://raw.githubusercontent.com/LeonDong1993/UAI2024-RobustLearning/7cdd9c072d7b986427a0b9f68187ea21c434ae47/output/vae-mnist-e250-d20.pkl
    files:
      - member: vae-mnist-e250-d20.pkl
        sha256: 96aac469f8c5010453f6740c43f40c2f999426fa7c74ec5881dccf016a97a7f2
