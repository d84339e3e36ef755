"""Dialogs. Each only asks; whoever opens it acts on the answer."""
