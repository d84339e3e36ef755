"""The Thresholds workspace."""
