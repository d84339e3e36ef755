"""Errors, atomic files, progress and other plumbing."""
