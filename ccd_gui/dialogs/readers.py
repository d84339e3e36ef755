"""How far readers agree, and all that was said of one image."""

from datetime import datetime
from functools import partial

import numpy as np
from PySide6.QtWidgets import QDialog, QWidget

from ccd.analysis.agreement import agreements
from ccd.base.text import counted
from ccd.domain.labels import State
from ccd.domain.marks import Mark
from ccd.domain.opinions import WHOLE_IMAGE
from ccd.presentation.review import AGREEMENT_HEADINGS, agreement_cells
from ccd.storage.project import Project
from ccd_gui.dialogs.reports import show_widget
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import button, column, label, row
from ccd_gui.widgets.table import Column, Table

_HOW = {"single": "", "bulk": "in bulk", "unseen": "accepted unseen"}


def show_history(parent: QWidget, session: Session, image: int) -> None:
    rows = []
    session.project.reload_concepts()  # another window may have added one
    for time, reader, concept, state, kind, blind, run, saw, undone, marks in session.project.decisions.history(image):
        if reader == session.reader.name or not session.reader.is_blind:
            whole = "the image", "confirmed" if state == State.PRESENT else "reopened"
            what = whole if concept == WHOLE_IMAGE else (session.project.concepts[concept].title, state)
            seen = "blind" * blind, f"saw run {run}" if run else "", "saw others" * saw
            how = ", ".join(filter(None, [*map(Mark.describe, marks), "undone" * undone, _HOW[kind], *seen]))
            rows.append([f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}", reader, *what, how])
    samples = {
        "When": "0000-00-00 00:00",
        "Reader": "A reader's long name",
        "Concept": "",
        "Decision": "undecided",
        "How": "",
    }

    def cell(at: int, key: int) -> str:
        return rows[key][at]

    table = Table("History", [Column(name, partial(cell, at), None, samples[name]) for at, name in enumerate(samples)])
    table.empty_text = "Nothing has been decided on this image."
    table.show_keys(range(len(rows)))
    show_widget(parent, f"History of {session.project.images.ids[image]}", table, 980, 420)


class AgreementDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Agreement between readers")
        self._session = session
        self.rows: list[list[str]] = []
        self._concepts: list[int] = []
        self.table = Table("Agreement", [self._column(at, heading) for at, heading in enumerate(AGREEMENT_HEADINGS)])
        self.table.empty_text = "Working…"
        count = len(session.project.decisions.disputed())
        self.settle_button = button(f"Settle {counted(count, 'image')} in Review", self._settle, "primary")
        self.settle_button.setEnabled(bool(count))
        about = (
            "On how many images both readers, or only one, found each concept; and Cohen's kappa. Only decisions made"
            " without seeing the other's count. Double-click a concept to review where they differ on it."
        )
        buttons = row(None, button("Close", self.reject), self.settle_button)
        self.setLayout(row(column(label(about, "muted", wrap=True), self.table, buttons, margin=10)))
        self.resize(900, 480)
        self.table.opened.connect(lambda key: self._settle(self._concepts[key]))
        reader = session.background()
        self.finished.connect(reader.stop)
        session.read(reader, _read, self._present)

    def _column(self, at: int, heading: str) -> Column:
        def values(keys: np.ndarray) -> list[float]:
            return [float(self.rows[key][at].replace(",", "") or "nan") for key in keys]

        return Column(heading, lambda key: self.rows[key][at], values if at > 1 else None, "000,000" * (at > 1))

    def _present(self, found: list[tuple[int, list[str]]]) -> None:
        self._concepts, self.rows = [concept for concept, _ in found], [cells for _, cells in found]
        self.table.empty_text = "No two readers have decided the same image independently. See File ▸ Merge."
        self.table.show_keys(range(len(found)))

    def _settle(self, concept: int | None = None) -> None:
        if images := self._session.project.decisions.disputed(concept):
            self.accept()
            self._session.selection.review_images("Readers differ", images)


def _read(project: Project) -> list[tuple[int, list[str]]]:
    return [(each.concept, agreement_cells(each, project.concepts)) for each in agreements(project)]
