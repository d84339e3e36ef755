"""How soon the window is up, and how quickly it answers, up to the end of painting. Run it on a display.

python -m tests.benchmarks.window PROJECT [review] [thresholds] [map] [data] [learning] [findings]

It works on a copy of a trained project's database.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STARTS = 5


class Stopwatch:
    def __init__(self, folder, launched_at):
        from PySide6.QtCore import QSettings
        from PySide6.QtWidgets import QApplication

        from ccd_gui.shell.app import MainWindow, apply_theme

        self.application = QApplication([])
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(folder.parent))
        apply_theme(self.application)
        self.window = MainWindow()
        self.window.show()
        self.times = {"start to the window": [time.time() - launched_at]}
        self.window.opening.open(folder)
        self.session, self.review = self.window.session, self.window.tabs.workspace("Review")
        self.paint(self.has_image)
        self.times["start to the first image"] = [time.time() - launched_at]

    def has_image(self):
        return self.review.panel.can_decide or (self.session.is_open and self.session.selection.current is None)

    def is_idle(self):
        from ccd_gui.tasks.background import BackgroundTask

        return not self.session.jobs.running and not any(
            each.is_busy for each in self.window.findChildren(BackgroundTask)
        )

    def paint(self, until=lambda: True):
        from PySide6.QtCore import QEvent

        self.application.processEvents()
        while not until():
            time.sleep(0.001)
            self.application.processEvents()
        self.application.sendPostedEvents(None, QEvent.Type.UpdateRequest)

    def time(self, name, action, repeats=1, until=lambda: True):
        self.paint(self.is_idle)
        for step in range(repeats):
            started = time.perf_counter()
            action(step)
            self.paint(until)
            self.times.setdefault(name, []).append(time.perf_counter() - started)

    def open(self, name):
        self.time(f"open {name}", lambda step: self.window.tabs.show_workspace(name), until=self.is_idle)
        return self.window.tabs.workspace(name)


def review(watch):
    import numpy as np
    from PySide6.QtCore import QPointF

    from ccd.analysis.browsing import Order, Progression, Query
    from ccd.imaging.scan import Scan, Window

    session, space, shown = watch.session, watch.review, watch.has_image
    watch.time("next image", lambda step: session.selection.go_to(session.selection.place + 1), 300, shown)
    watch.time("confirm and next image", lambda step: space.panel.confirm(), 200, shown)
    watch.time("undo", lambda step: session.editor.undo(), 200, shown)
    watch.time(
        "jump far away",
        lambda step: session.selection.go_to((session.selection.place + 7919) % len(session.selection.images)),
        100,
        shown,
    )
    watch.time("scroll the grid", lambda step: space.grid.verticalScrollBar().setValue(40 * step), 200)
    common = session.project.usual_concepts(1)[0]
    queries = [Query(order=order) for order in Order if order is not Order.INFORMATIVE]
    queries += [Query(common), Query(common, order=Order.MOST_CONFIDENT), Query(status=Progression.TO_DO)]
    queries += [Query(disagreeing=True), Query(confidence=(0.5, 0.8)), Query()]
    watch.time(
        "filter or sort", lambda step: session.selection.change_query(**vars(queries[step])), len(queries), shown
    )
    space.viewer.present(Scan(np.random.default_rng(0).integers(0, 65535, (3000, 3000), np.uint16), Window(0, 65535)))
    for name, zoom in (("whole", 1), ("at its slowest zoom", 1501 / space.viewer.image_rect().width())):
        space.viewer.zoom_by(zoom)
        watch.time(f"window and level, 3,000 px, {name}", lambda step: space.viewer.window_by(QPointF(1, 1)), 100)


def thresholds(watch):
    space = watch.open("Thresholds")
    concepts, editor = space.table.keys[:20].tolist(), space.editor
    watch.time("change concept", lambda step: space.choose(concepts[step % len(concepts)]), 60)
    for name, concept in (("a concept's", concepts[0]), ("the global", None)):
        watch.time(f"show {name} threshold", lambda step, concept=concept: space.choose(concept))
        watch.time(f"drag {name} threshold", lambda step: editor.drag(50 + 3 * step), 300)
        watch.time("release a drag", lambda step: editor.release())


def map_(watch):
    from PySide6.QtCore import QPointF
    from PySide6.QtGui import QPolygonF

    watch.window.tabs.workspace("Map").controls.method.setCurrentText("PCA")
    space = watch.open("Map")
    canvas, concepts = space.panes[0].canvas, watch.session.project.usual_concepts(10)
    watch.time("pan the map", lambda step: canvas.pan_by(QPointF(5 - 10 * (step // 20 % 2), 0)), 80)
    watch.time("zoom the map", lambda step: canvas.zoom_by(1.05 if step < 40 else 1 / 1.05), 80)
    watch.time("recolour the map", lambda step: space.controls.set_concept(step % 3, concepts[step]), 10)
    lasso = QPolygonF([QPointF(0, 0), QPointF(canvas.width(), 0), QPointF(0, canvas.height())])
    watch.time("lasso", lambda step: space.choose(canvas.seen.within(lasso, canvas.size()), False), 10)
    watch.open("Review").similar.toggle()
    strip, session = watch.review.similar.strip, watch.session
    watch.time(
        "next image with its similar cases",
        lambda step: session.selection.go_to(step + 1),
        50,
        lambda: len(strip.images),
    )
    watch.review.similar.toggle()


def learning(watch):
    watch.open("Review").learning.toggle()
    watch.session.selection.change_query(split="train")

    def decide(step):
        watch.session.live_run = None
        watch.review.panel.confirm()

    watch.time("a decision to new suggestions", decide, 10, lambda: watch.session.live_run and watch.has_image())


def findings(watch):
    """For a run that locates. The concept is the one with the most marks."""
    from collections import Counter

    from ccd.analysis.browsing import Order

    session, space = watch.session, watch.open("Review")
    ((concept, _),) = Counter(concept for _, concept in session.project.decisions.marks()).most_common(1)
    session.selection.change_query(concept=concept, split="train", order=Order.MOST_CONFIDENT)

    def go_on(step):
        session.selection.go_to(session.selection.place + 1)

    def pick(step):
        space.panel.rows.setCurrentRow(space.panel.sheet.rows.index(concept))

    def mark(step):
        session.live_run = None
        space.marking.add(space.evidence.place._replace(width=0, height=0))

    for _ in range(50):
        watch.time("next image with its evidence", go_on, until=watch.has_image)
        space.panel.move_row(1)
        watch.time("pick a concept and outline it", pick)
    space.learning.toggle()
    for _ in range(10):
        watch.paint(watch.is_idle)
        go_on(0)
        watch.paint(watch.has_image)
        pick(0)
        if space.evidence.place:
            watch.time("a click to new suggestions", mark, until=lambda: session.live_run)


PARTS = {
    "review": review,
    "thresholds": thresholds,
    "map": map_,
    "data": lambda watch: watch.open("Data"),
    "learning": learning,
    "findings": findings,
}


def drive(folder, launched_at, parts):
    watch = Stopwatch(folder, launched_at)
    for part in parts:
        PARTS[part](watch)
        own, mapped = (
            int(size) / 1e6 for size in re.findall(r"Rss(?:Anon|File):\s+(\d+)", Path("/proc/self/status").read_text())
        )
        print(f"after {part}: {own:.2f} GB of its own, {mapped:.2f} GB of mapped files", file=sys.stderr)
    watch.session.jobs.cancel_all()
    watch.window.close()
    print(json.dumps(watch.times))


def main(project, parts):
    import numpy as np

    from ccd.storage.project import Project

    times = {}
    with tempfile.TemporaryDirectory() as scratch:
        (copy := Path(scratch) / "project").mkdir()
        shutil.copy(project / "project.sqlite", copy)
        for name in ("runs", "cache"):
            (project / name).mkdir(exist_ok=True)
            (copy / name).symlink_to(project.resolve() / name)
        with Project(project) as original, Project(copy) as opened:
            opened.settings.update(source=str(original.source), position={})
        for chosen in [[]] * (STARTS - 1) + [parts]:
            output = subprocess.check_output(
                [sys.executable, "-m", __spec__.name, "--drive", copy, str(time.time()), *chosen]
            )
            for name, seconds in json.loads(output).items():
                times.setdefault(name, []).extend(seconds)
    for name, seconds in times.items():
        median, slow, slower = 1000 * np.percentile(seconds, [50, 95, 99])
        print(f"{name}: median {median:.0f} ms, 95% {slow:.0f}, 99% {slower:.0f} ({len(seconds)} times)")


if __name__ == "__main__" and sys.argv[1] == "--drive":
    drive(Path(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])
elif __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["review", "thresholds", "map", "data"])
