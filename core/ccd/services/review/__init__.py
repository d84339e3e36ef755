"""Undo, bulk decisions, learning from review, evidence and merging."""
