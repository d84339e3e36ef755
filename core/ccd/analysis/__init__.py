"""Evaluation, threshold tuning, audits, maps and filters."""
