"""What the window, the commands and the Python API can ask for: frozen dataclasses, one module for each area.

The window imports these modules, so they load no learning framework. The work is done in `ccd.services.handlers`.
"""
