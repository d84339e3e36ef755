"""Run in an empty folder against an installed CCD, to see that every module and resource was packed."""

from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from PySide6.QtWidgets import QApplication

import ccd_gui
import core
from ccd_gui.main_window import MainWindow
from ccd_gui.theme import apply_theme
from core.cli import main
from core.jobs.progress import Progress
from core.learning.catalogue import make_recipe
from core.phantoms import write_phantoms
from core.splits import Split

for package in (core, ccd_gui):
    assert "site-packages" in package.__file__
    for module in walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
write_phantoms(Path("images"), {Split.TRAIN: 12}, Progress())
assert main(["new", "project", "images"]) == 0
assert make_recipe().name == "default"
application = QApplication([])
apply_theme(application)
assert not application.windowIcon().isNull()
MainWindow().show()
