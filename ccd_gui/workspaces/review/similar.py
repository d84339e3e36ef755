"""The labelled images that are most like the one on screen."""

import numpy as np
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QWidget

from ccd.analysis.exploring.neighbours import SimilarCases
from ccd.domain.labels import Truth
from ccd.storage.project import Project
from ccd_gui.state.session import Session
from ccd_gui.state.spaces import SpaceLoader, source_of
from ccd_gui.widgets.basic import ShortLabel, column, row
from ccd_gui.widgets.strip import ThumbnailStrip
from ccd_gui.workspaces.review.panel import DecisionPanel

_CASES = 8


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
