"""The ambiguity set, the game loop, and the protocols that a player meets."""
