"""Images as points: their neighbours, their maps and what sets a group of them apart."""
