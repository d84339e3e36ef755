"""Writing a run's output and readers' decisions."""
