"""How soon the window is up, and how quickly it answers keys. It works on a copy of a trained project.

python tests/benchmarks/window.py PROJECT
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STARTS, PRESSES = 5, 500


def drive(folder, launched_at, presses):
    from PySide6.QtCore import QEvent, QSettings, Qt
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    from ccd_gui.app import MainWindow, apply_theme

    application = QApplication([])
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(folder.parent))
    apply_theme(application)
    window = MainWindow()
    window.show()
    window.opening.open(folder)
    panel, session = window.tabs.workspace("Review").panel, window.session

    def paint_image():
        application.processEvents()
        while not panel.can_decide:
            time.sleep(0.001)
            application.processEvents()
        application.sendPostedEvents(None, QEvent.Type.UpdateRequest)

    paint_image()
    times = {"start to the first image": [time.time() - launched_at]}
    window.activateWindow()
    QTest.qWaitForWindowActive(window)
    actions = {
        "next image": lambda: QTest.keyClick(panel.rows, Qt.Key.Key_Right),
        "confirm and next image": lambda: QTest.keyClick(panel.rows, Qt.Key.Key_Return),
        "jump far away": lambda: session.go_to((session.place + 7919) % len(session.selection)),
    }
    for name, action in actions.items():
        session.go_to(0)
        for _ in range(min(presses, len(session.selection) - 1)):
            before, started = session.place, time.perf_counter()
            action()
            paint_image()
            times.setdefault(name, []).append(time.perf_counter() - started)
            assert session.place != before
    window.close()
    print(json.dumps(times))


def main(project):
    import numpy as np

    from core.project.store import Project

    times = {}
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch) / "project", ignore=shutil.ignore_patterns("cache"))
        with Project(project) as original, Project(copy) as opened:
            opened.settings.update(source=str(original.source), position={})
        for presses in [0] * (STARTS - 1) + [PRESSES]:
            output = subprocess.check_output([sys.executable, __file__, copy, str(time.time()), str(presses)])
            for name, seconds in json.loads(output).items():
                times.setdefault(name, []).extend(seconds)
    for name, seconds in times.items():
        median, slow = 1000 * np.percentile(seconds, [50, 99])
        print(f"{name}: median {median:.0f} ms, 99th percentile {slow:.0f} ms ({len(seconds)} times)")


if __name__ == "__main__":
    drive(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])) if len(sys.argv) > 2 else main(Path(sys.argv[1]))
