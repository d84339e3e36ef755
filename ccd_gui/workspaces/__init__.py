"""The five workspaces. They do not import each other."""
