"""The work behind each request. Each module here handles the module of the same name in `ccd.services.requests`."""
