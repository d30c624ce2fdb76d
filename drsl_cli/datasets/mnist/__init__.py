"""MNIST, and the VAE that turns its images into rows."""
