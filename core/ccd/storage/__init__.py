"""The project folder: its SQLite store, runs and caches."""
