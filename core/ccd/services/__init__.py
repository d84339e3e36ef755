"""Use cases, shared by the commands, the window's worker and the Python API."""
