"""The `ccd-gui` command."""

import argparse
import signal
import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication

from ccd_gui.shell.main_window import MainWindow
from ccd_gui.tasks.failures import report_failures
from ccd_gui.widgets.theme import apply_theme


def main() -> int:
    parser = argparse.ArgumentParser(prog="ccd-gui", description="Concept detection in medical images.")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("folder", nargs="?", type=Path, metavar="PROJECT | IMAGE_FOLDER")
    choice.add_argument("--demo", action="store_true", help="train on synthetic images and review the suggestions")
    arguments = parser.parse_args()

    # Every edit is on disk already, and workers end with the window, so Ctrl+C may simply end the process.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application = QApplication(sys.argv[:1])
    application.setOrganizationName("CCD")
    application.setApplicationName("CCD")
    apply_theme(application)
    window = MainWindow()
    report_failures(window)
    window.show()
    if arguments.demo:
        window.opening.open_demo()
    elif arguments.folder:
        window.opening.open(arguments.folder)
    return application.exec()
