"""Run in an empty folder against an installed CCD, to see that every module and resource was packed."""

from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from PySide6.QtWidgets import QApplication

import ccd_gui
import core
from ccd.base.progress import Progress
from ccd.cli.main import main
from ccd.domain.splits import Split
from ccd.imaging.phantoms import write_phantoms
from ccd.models.catalogue import make_recipe
from ccd_gui.shell.main_window import MainWindow
from ccd_gui.widgets.theme import apply_theme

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
