"""Making runs: training, combining, importing and applying."""
