"""Computing, caching and exporting maps."""
