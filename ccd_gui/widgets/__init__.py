"""Widgets that several workspaces or dialogs use."""
