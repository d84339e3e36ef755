"""Why a concept is suggested: the nearest labelled images, and where in the image the detector finds it."""

import numpy as np
from PySide6.QtCore import QSettings
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from ccd.analysis.exploring.neighbours import SimilarCases
from ccd.domain.labels import Truth
from ccd.storage.project import Project
from ccd_gui.state.session import Session
from ccd_gui.state.spaces import SpaceLoader, source_of
from ccd_gui.widgets.basic import ShortLabel, column, row
from ccd_gui.widgets.strip import ThumbnailStrip
from ccd_gui.workspaces.review.panel import DecisionPanel
from ccd_gui.workspaces.review.viewer import Viewer

_CASES = 8
# A fall in log-odds that is painted at full strength. Without a floor, noise would look like a finding.
_CLEAR_FALL = 0.5


class SimilarStrip(QWidget):
    def __init__(self, session: Session, panel: DecisionPanel) -> None:
        super().__init__()
        self._session, self._panel = session, panel
        self.is_wanted = bool(QSettings().value("review/similar", False, type=bool))
        self._loader, self._searcher, self._labels = (
            SpaceLoader(session, "compact"),
            session.background(),
            session.background(),
        )
        self._cases: SimilarCases | None = None
        self._truth: Truth | None = None
        self._found = np.array([], np.int64)
        self.summary = ShortLabel("muted", live=True)
        self.strip = ThumbnailStrip(session, "Similar cases", 96)
        self.setLayout(row(column(self.summary, self.strip, margin=6, spacing=3)))
        self.hide()
        self._loader.gave_up.connect(lambda cause: self.summary.setText(f"No similar cases. {cause}"))
        self.strip.clicked.connect(self._open)
        for signal in (session.opened, session.run_changed):
            signal.connect(self._load)
        session.editor.sheets_changed.connect(lambda: self._load() if self.isHidden() == self._is_on else None)
        session.editor.edited.connect(self._read_labels)
        session.selection.current_changed.connect(self._search)
        panel.rows.currentRowChanged.connect(self._caption)

    @property
    def _is_on(self) -> bool:
        return self.is_wanted and not self._session.reader.is_blind

    def toggle(self) -> None:
        self.is_wanted = not self.is_wanted
        QSettings().setValue("review/similar", self.is_wanted)
        self._load()

    def _load(self) -> None:
        self._cases = self._truth = None
        self._loader.cancel()
        self.setVisible(self._is_on)
        self._show(self._found[:0])
        if self._is_on:
            self.summary.setText("Preparing similar cases…")
            source = source_of(self._session.run.record if self._session.run else None)
            self._loader.load(source, self._take_cases, lambda project, rows: SimilarCases(rows))
            self._read_labels()

    def _take_cases(self, cases: SimilarCases) -> None:
        self._cases = cases
        self._search()

    def _read_labels(self) -> None:
        def take_up(truth: Truth) -> None:
            is_first, self._truth = self._truth is None, truth
            self._search() if is_first else self._caption()

        if self._is_on:
            self._session.read(self._labels, Project.truth, take_up)

    def _search(self) -> None:
        image, cases, truth = self._session.selection.current, self._cases, self._truth
        self._searcher.forget()
        if cases and truth:
            self._show(self._found[:0])
            if image is not None:
                self._searcher.run(lambda: cases.find(image, truth.complete, _CASES), self._show)

    def _show(self, found: np.ndarray) -> None:
        self._found = found
        self._caption()

    def _caption(self) -> None:
        concept, truth, found = self._panel.concept, self._truth, self._found[: self.strip.room]
        if truth is None or not len(found) or concept is None:
            self.strip.present(found, lambda at: "")
            if truth and self._cases:
                self.summary.setText(
                    "Similar labelled cases" if truth.complete.any() else "No image is fully labelled yet."
                )
            return
        has = [concept in truth.present[[image]].indices for image in found]
        self.strip.present(found, lambda at: "✓ has it" if has[at] else "–")
        title = self._session.project.concepts[concept].title
        self.summary.setText(f"{sum(has)} of the {len(has)} most similar labelled cases have {title}")

    def _open(self, image: int) -> None:
        assert self._session.selection.current is not None
        self._session.selection.review_images("Similar cases", [self._session.selection.current, *self._found], image)


class HeatMap:
    """Asked for once, it follows the chosen row until the image changes."""

    def __init__(self, session: Session, panel: DecisionPanel, viewer: Viewer) -> None:
        self._session, self._panel, self._viewer = session, panel, viewer
        self._falls: dict[int, np.ndarray] = {}
        self._image: int | None = None
        panel.rows.currentRowChanged.connect(lambda: self._show() if viewer.overlay else None)
        session.run_changed.connect(self._falls.clear)
        session.closing.connect(self._falls.clear)

    @property
    def is_possible(self) -> bool:
        return self._panel.can_decide and self._session.run is not None and self._session.shown_run is self._session.run

    def toggle(self) -> None:
        from ccd.services.requests.review import HeatMaps  # not needed to start the window

        session, sheet = self._session, self._panel.sheet
        assert sheet and session.run
        if self._viewer.overlay:
            self._viewer.overlay = None
            self._viewer.update()
        elif self._falls and self._image == sheet.image:
            self._show()
        elif not session.jobs.is_running(HeatMaps):
            job = session.start_job("Heat map", HeatMaps(session.run.record.run, sheet.image, list(sheet.rows)))
            job.then(lambda maps: self._take_up(sheet.image, maps))
            job.failed.connect(session.warned)

    def _take_up(self, image: int, maps: dict[int, np.ndarray]) -> None:
        self._image = image
        self._falls.clear()
        self._falls.update(maps)
        self._show()

    def _show(self) -> None:
        concept, scan = self._panel.concept, self._viewer.scan
        if self._image != self._session.selection.current or concept is None or not self.is_possible or scan is None:
            return
        falls, title = self._falls.get(concept, np.zeros((1, 1))), self._session.project.concepts[concept].title
        note = f"Orange: where it finds {title}" if falls.max() > _CLEAR_FALL / 4 else f"No one place decides {title}"
        if scan.frame != scan.frames // 2:
            falls, note = np.zeros((1, 1)), f"Heat maps are of the scored frame, {scan.frames // 2 + 1}"
        colours = np.full((*falls.shape, 4), (255, 140, 0, 0), np.uint8)
        colours[..., 3] = 150 * np.clip(falls / max(falls.max(), _CLEAR_FALL), 0, 1) ** 1.5
        picture = QImage(colours.data, falls.shape[1], len(falls), QImage.Format.Format_RGBA8888).copy()
        self._viewer.overlay = picture, note if concept in self._falls else f"No heat map for {title}"
        self._viewer.update()
