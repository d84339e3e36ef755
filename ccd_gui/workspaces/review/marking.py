"""Putting points and boxes on the picked concept, and showing those of the image on screen."""

from PySide6.QtCore import QObject, Qt

from ccd.domain.marks import Mark, Marks
from ccd_gui.state.session import Session
from ccd_gui.workspaces.review.panel import DecisionPanel
from ccd_gui.workspaces.review.viewer import Viewer


class Marking(QObject):
    """While it `is_on`, the left button marks, and the concept last marked stays picked from image to image."""

    def __init__(self, session: Session, panel: DecisionPanel, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._session, self._panel, self._viewer = session, panel, viewer
        viewer.mark_drawn.connect(self.add)
        viewer.mark_refused.connect(self._remove)
        for signal in (panel.presented, viewer.frame_shown):
            signal.connect(self._show)
        panel.mark_button.toggled.connect(self._switch)
        session.closing.connect(lambda: panel.mark_button.setChecked(False))

    @property
    def is_on(self) -> bool:
        return self._panel.mark_button.isChecked()

    @property
    def picked_marks(self) -> Marks:
        """Those on the frame on screen."""
        return tuple(mark for mark, _, is_picked in self._viewer.marks if is_picked and self._panel.can_decide)

    def add(self, mark: Mark) -> None:
        sheet, concept = self._panel.sheet, self._panel.concept
        if sheet and concept is None:
            self._session.told.emit("Add or pick a concept first. The mark goes on that concept.")
        elif sheet and concept is not None and self._panel.can_decide and mark not in sheet.marks(concept):
            self._panel.kept_concept = concept if self.is_on else None
            self._session.editor.apply(sheet.set_marks(concept, (*sheet.marks(concept), mark)))

    def remove_last(self) -> None:
        self._remove(self.picked_marks[-1])

    def _remove(self, mark: Mark) -> None:
        """The concept stays present."""
        if (sheet := self._panel.sheet) and self._panel.can_decide:
            owners = [concept for concept, marks in sheet.annotations.marks.items() if mark in marks]
            concept = self._panel.concept if self._panel.concept in owners else owners[0]
            assert concept is not None
            self._session.editor.apply(sheet.set_marks(concept, tuple(m for m in sheet.marks(concept) if m != mark)))

    def _switch(self, is_on: bool) -> None:
        self._panel.kept_concept = self._panel.concept if is_on else None
        self._viewer.setCursor(Qt.CursorShape.CrossCursor if is_on else Qt.CursorShape.ArrowCursor)
        self._show()

    def _show(self) -> None:
        sheet, picked, viewer = self._panel.sheet, self._panel.concept, self._viewer
        concepts = self._session.project.concepts if self._session.is_open else []
        viewer.marks = [
            (mark, concepts[concept].title, concept == picked)
            for concept, marks in (sheet.annotations.marks.items() if sheet and concepts else ())
            for mark in marks
            if viewer.scan and mark.frame == viewer.scan.frame
        ]
        viewer.marking = (
            ("nothing: add a concept" if picked is None else concepts[picked].title[:30]) if self.is_on else ""
        )
        viewer.update()
