"""Concept detection in medical images. Not a medical device.

    project = ccd.create("my-project", "images/")  # or ccd.open("my-project")
    run = project.train()
    run.scores()

The manual's page is docs/python.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ccd.base.errors import UserError

# `open` is left out, so that `from ccd import *` does not hide the built-in.
__all__ = [
    "Comparison",
    "Detector",
    "Evaluation",
    "Project",
    "Run",
    "UserError",
    "create",
    "detectors",
    "load_detector",
]

if TYPE_CHECKING:
    from ccd.api import Comparison, Detector, Evaluation, Project, Run, create, detectors, load_detector
    from ccd.api import open as open

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """Loads the API on first use. Every `ccd.*` import runs this module, and the window needs no pandas."""
        if name == "__version__":
            return import_module("importlib.metadata").version("ccd")
        if name == "open" or name in __all__:
            return getattr(import_module("ccd.api"), name)
        raise AttributeError(f"module 'ccd' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*__all__, "open", "__version__"]
