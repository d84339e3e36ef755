"""Run by .ci/check-installed, to see that all was packed and that CCD works beside a user's own `core` package."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from PySide6.QtWidgets import QApplication

import ccd
import ccd_gui
from ccd.base.progress import Progress
from ccd.domain.splits import Split
from ccd.imaging.phantoms import write_phantoms
from ccd_gui.shell.main_window import MainWindow
from ccd_gui.widgets.theme import apply_theme

installed = Path(sys.argv[1])
os.environ["CCD_CACHE"] = os.environ["CCD_DATA_DIR"] = str(Path("user").resolve())
assert import_module("core").OWNER == "the user"
assert not (installed / "core").exists() and (installed / "ccd" / "py.typed").exists()

write_phantoms(Path("images"), {Split.TRAIN: 40, Split.VALID: 10, Split.TEST: 4}, Progress())
project = ccd.create("project", "images")
run = project.train("cedd", head="ridge")
assert run.scores().index.equals(project.labels().index) and run.evaluate().images == 10
saved = run.save("mine.ccdrun", allow_image_features=True)
assert len(ccd.load_detector(saved).predict("images/test")) == 4
version = subprocess.run([installed / "bin" / "ccd", "--version"], capture_output=True, text=True, check=True)
assert version.stdout == f"ccd {ccd.__version__}\n"

application = QApplication([])
apply_theme(application)
assert not application.windowIcon().isNull()
MainWindow().show()

for package in (ccd, ccd_gui):
    for module in walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
# An editable installation in the same environment could supply what the wheel lacks.
ours = [module for name, module in sys.modules.items() if name.partition(".")[0] in ("ccd", "ccd_gui", "ccd_resources")]
assert not (strays := [each.__name__ for each in ours if not Path(each.__file__).is_relative_to(installed)]), strays
