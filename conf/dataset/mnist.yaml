# MNIST (LeCun, Cortes and Burges; CC BY-SA 3.0), encoded by a VAE that is trained once and cached.
name: mnist
kind: mnist
vae:
  epochs: ${oc.select:experiment.vae_epochs,250}  # a preset that sweeps over datasets can set it
  latent_dimensions: 20
  batch_size: 1024
  learning_rate: 0.002  # the peak of one cycle
  warm_up: 0.25
  kl_weight: 0.0005
  seed: 7  # apart from the run's seed, so that runs with other seeds share the encoder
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
