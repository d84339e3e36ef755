"""What a threshold does to the score, and the ways to choose one."""
