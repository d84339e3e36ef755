"""Concepts, labels, scores, thresholds, decisions and metrics, as NumPy arrays and dataclasses."""
