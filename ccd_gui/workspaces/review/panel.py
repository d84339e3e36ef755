"""The panel in which a reader decides one image's concepts."""

import textwrap
from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from ccd.base.text import counted
from ccd.domain.labels import State
from ccd.domain.review import BulkEdit, Edit, Sheet, Status, Unsettled
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ShortLabel, button, column, label, plain_tooltip, row
from ccd_gui.widgets.concept_box import ConceptBox
from ccd_gui.workspaces.review.concept_rows import ConceptRows

_ABOUT_MARKING = (
    "Click the image for a point, or drag for a box, on the picked concept.\n"
    "With Ctrl held, that works at any time. A right click on a mark removes it."
)
_HINTS = {
    "Mark unsure": "unsure",
    "Add a concept": "add",
    "Draw marks": "mark",
    "Review by concept": "tiles",
    "Keys": "all keys",
}


class DecisionPanel(QWidget):
    """`image_is_visible` is set by whoever shows the image: nothing is decided on one that the reader cannot see."""

    changed = Signal()
    presented = Signal()
    """The sheet, its picked row or the image behind it has changed."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.sheet: Sheet | None = None
        self._image_is_visible = False
        self.kept_concept: int | None = None
        """The concept to pick on each new image."""
        self.title = ShortLabel("heading")
        self.status = ShortLabel("muted")
        self.advice = label(role="muted", wrap=True)
        self.hints = label(role="muted", wrap=True)
        self.definition = label(role="muted", wrap=True)
        self.rows = ConceptRows()
        self.add_box = ConceptBox(session, "Add a concept by name or code", may_create=True)
        self.confirm_button = button("Confirm and go on", self.confirm, "primary")
        self.confirm_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)

        self.mark_button = button("Mark", lambda: None)
        self.mark_button.setCheckable(True)
        self.mark_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.mark_button.setToolTip(plain_tooltip(_ABOUT_MARKING))
        adding = column(row(self.add_box, self.mark_button))
        layout = QVBoxLayout(self)
        layout.setSpacing(6)
        layout.setContentsMargins(10, 8, 10, 8)
        for widget in (
            self.title,
            self.status,
            self.rows,
            self.definition,
            self.advice,
            adding,
            self.confirm_button,
        ):
            layout.addWidget(widget)
        layout.addWidget(self.hints)
        self.setMinimumWidth(320)
        self.setFocusProxy(self.rows)

        self.rows.toggled.connect(self.toggle)
        self.rows.decided.connect(self.decide)
        self.add_box.chosen.connect(self._add)
        self.add_box.abandoned.connect(self._leave_add_box)
        session.opened.connect(self._drop_sheet)
        session.run_changed.connect(self._take_up_changes)
        session.selection.current_changed.connect(self._follow_current)
        self.rows.currentRowChanged.connect(self._show_definition)
        self.rows.currentRowChanged.connect(self.presented)
        self.changed.connect(self.presented)
        session.editor.sheets_changed.connect(self._start_again)
        session.editor.edited.connect(self._show_edit)
        session.jobs.changed.connect(self._show_advice)
        for signal in (session.run_changed, session.abilities_changed):
            signal.connect(self._take_up_evidence)

    @property
    def can_decide(self) -> bool:
        return self.sheet is not None and self._image_is_visible

    @property
    def concept(self) -> int | None:
        """That of the chosen row."""
        return (
            self.sheet.rows[at] if self.sheet and 0 <= (at := self.rows.currentRow()) < len(self.sheet.rows) else None
        )

    def show_keys(self, key_of: Callable[[str], str]) -> None:
        hints = (f"{key} {hint}" for name, hint in _HINTS.items() if (key := key_of(name)))
        self.hints.setText(" · ".join(["Digits toggle", *hints]))
        self.confirm_button.setText(f"Confirm and go on  ({key_of('Confirm and go on')})".removesuffix("  ()"))
        self.rows.keys = [key_of(f"Toggle row {at + 1}") for at in range(len(self.rows.keys))]

    def set_image_visible(self, visible: bool) -> None:
        self._image_is_visible = visible
        self.add_box.setEnabled(self.can_decide)
        self.confirm_button.setEnabled(self.can_decide)
        self.changed.emit()

    def move_row(self, step: int) -> None:
        if self.rows.count():
            self.rows.setCurrentRow((self.rows.currentRow() + step) % self.rows.count())

    def toggle(self, at: int) -> None:
        if self.sheet and 0 <= at < len(self.sheet.rows):
            picked = self.rows.currentRow()
            self.decide(at, self.sheet.toggled(self.sheet.rows[at]))
            if self.mark_button.isChecked():  # or the next click would mark the toggled concept
                self.rows.setCurrentRow(picked)

    def decide(self, at: int, state: State) -> None:
        if self.sheet and 0 <= at < len(self.sheet.rows):
            self._decide_concept(self.sheet.rows[at], state)

    def confirm(self) -> None:
        if not (self.sheet and self.can_decide):
            return
        session = self._session
        try:
            edit = self.sheet.confirm()
        except Unsettled as error:
            self.rows.setCurrentRow(min(map(self.sheet.rows.index, self.sheet.annotations.disputes)))
            session.told.emit(str(error))
            return
        if edit and not session.editor.apply(edit):
            return
        if session.selection.place + 1 == len(session.selection.images):
            left = int((session.editor.statuses[session.selection.images] != Status.CONFIRMED).sum())
            rest = f"{counted(left, 'image')} in it still to confirm." if left else "All of it is confirmed."
            session.told.emit(f"That was the last image of this list. {rest}")
        session.selection.go_to(session.selection.place + 1)

    def _decide_concept(self, concept: int, state: State) -> None:
        if self.sheet and self.can_decide:
            if edit := self.sheet.decide(concept, state):
                self._session.editor.apply(edit)
            if concept in self.sheet.rows:
                self.rows.setCurrentRow(self.sheet.rows.index(concept))

    def _add(self, concept: int) -> None:
        self._decide_concept(concept, State.PRESENT)
        self._leave_add_box()

    def _leave_add_box(self) -> None:
        self.add_box.clear()
        self.rows.setFocus()

    def _drop_sheet(self) -> None:
        self.sheet = None

    def _start_again(self) -> None:
        self._drop_sheet()
        self._follow_current()

    def _take_up_changes(self) -> None:
        """Rows that may be under the reader's fingers stay as they are until the next image."""
        if not (sheet := self.sheet):
            return
        session = self._session
        is_first_run = sheet.run is None and session.run and sheet.annotations.status is Status.UNSEEN
        if is_first_run or any(session.project.concepts[at].merged_into is not None for at in sheet.rows):
            self._drop_sheet()
        else:
            sheet.update(session.editor.annotations(sheet.image))

    def _take_up_evidence(self) -> None:
        """The first outlines need not wait for the next image, since they move no row."""
        sheet, run = self.sheet, self._session.shown_run
        if not (sheet and sheet.run and run and run.evidence) or (sheet.evidence and sheet.evidence.is_complete):
            return
        if sheet.evidence is not run.evidence:
            sheet.evidence = run.evidence
            self.presented.emit()

    def _follow_current(self) -> None:
        image = self._session.selection.current
        is_new = self.sheet is None or self.sheet.image != image
        if is_new:
            self.sheet = None if image is None else self._session.editor.sheet(image)
            if self.sheet and (kept := self.kept_concept) is not None:
                target = self._session.project.concepts[kept].merged_into
                self.kept_concept = kept if target is None else target
                self.sheet.add_row(self.kept_concept)
        self._present()
        if is_new:
            self.rows.setCurrentRow(self._first_pick(self.sheet) if self.sheet else 0)
            self.changed.emit()

    def _first_pick(self, sheet: Sheet) -> int:
        """The row of the concept being marked, or else of the first finding that has a place."""
        if self.kept_concept is not None:
            return sheet.rows.index(self.kept_concept)
        for at, concept in enumerate(sheet.rows):
            is_likely = sheet.is_ticked(concept) or sheet.is_suggested(concept)
            if sheet.marks(concept) or (is_likely and (found := sheet.evidence_for(concept)) and found.is_focal):
                return at
        return 0

    def _show_edit(self, edit: Edit | BulkEdit) -> None:
        if isinstance(edit, BulkEdit):
            return
        assert self.sheet is not None and self.sheet.image == edit.image
        self.sheet.update(self._session.editor.annotations(edit.image))
        self._present()
        if len(edit.decisions) == 1 and edit.decisions[0].concept in self.sheet.rows:
            self.rows.setCurrentRow(self.sheet.rows.index(edit.decisions[0].concept))

    def _present(self) -> None:
        session, sheet = self._session, self.sheet
        self.rows.present(sheet, session.project.concepts)
        self.add_box.scores = sheet.scores if sheet else {}
        images = session.project.images
        self.title.setText(images.ids[sheet.image] if sheet else "No image")
        self.status.setText(f"{images.splits[sheet.image].capitalize()} split · {_status_text(sheet)}" if sheet else "")
        self._show_advice()
        self._show_definition()
        self.presented.emit()

    def _show_definition(self) -> None:
        text = "" if self.concept is None else self._session.project.concepts[self.concept].definition
        self.definition.setText(textwrap.shorten(text, 300, placeholder="…"))
        self.definition.setVisible(bool(text))

    def _show_advice(self) -> None:
        self.advice.setText(self._advice(self.sheet) if self.sheet else "")
        self.advice.setVisible(bool(self.advice.text()))

    def _advice(self, sheet: Sheet) -> str:
        session, run = self._session, self._session.shown_run
        if sheet.annotations.is_stale:
            return "⚠ This file has changed since it was reviewed. Check it, and confirm it again."
        if sheet.annotations.disputes:
            return "Readers differ here. Your decision settles it."
        if session.reader.is_blind:
            return ""
        if run and session.project.reserved[sheet.image]:
            return "One image in ten, like this one, is read without suggestions, so that it can judge the detector."
        if run is None and session.training.job:
            return "Suggestions will appear when training ends. You can review meanwhile."
        if run is None and session.project.images.has_label_row.any():
            return "No suggestions yet. Choose Train detector."
        if run is None:
            return "Add the concepts that you see, and confirm. Suggestions begin after a handful of images."
        if sheet.run != run.record.run:
            return "New suggestions begin with the next image."
        if not sheet.scores:
            return "The detector has no scores for this image. Choose File ▸ Look for new images."
        if run.record.training_images and sheet.image in run.scores.learnt:
            return "The detector has learnt from this image or its patient, so its scores here flatter it."
        return "" if any(map(sheet.is_suggested, sheet.rows)) else "Nothing is suggested for this image."


def _status_text(sheet: Sheet) -> str:
    if sheet.annotations.disputes:
        return f"{counted(len(sheet.annotations.disputes), 'concept')} to settle"
    match sheet.annotations.status:
        case Status.CONFIRMED:
            present = sum(map(sheet.is_ticked, sheet.rows))
            return f"Confirmed with {counted(present, 'concept')}" if present else "Confirmed, nothing present"
        case Status.STARTED:
            return "In progress"
        case _:
            return "Not reviewed" if sheet.annotations.imported is None else "Has imported labels, not reviewed"
