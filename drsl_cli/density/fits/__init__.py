"""From a table to a density, for the models that play the game: MixMG, NN-GBN and a user's own."""
