"""What the workspaces share: the open project, its run and the selection."""
