"""Running work on threads and in worker processes."""
