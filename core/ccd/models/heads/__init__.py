"""From feature vectors to the probability of each concept."""
