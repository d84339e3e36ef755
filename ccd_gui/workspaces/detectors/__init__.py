"""The Detectors workspace."""
