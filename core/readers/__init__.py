"""Several readers: their files, and how far they agree."""
