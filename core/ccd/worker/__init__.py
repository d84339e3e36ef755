"""Long work: its progress, and the worker process that runs it for the window."""
