"""Feature extractors, heads and the catalogue of detectors."""
