"""The process that executes a request for the window."""
