"""The engine of CCD. Everything here works without a window."""
