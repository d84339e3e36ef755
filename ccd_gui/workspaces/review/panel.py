"""The panel in which a reader decides one image's concepts."""

import textwrap
from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from ccd.base.text import counted
from ccd.domain.labels import State
from ccd.domain.review import BulkEdit, Edit, Sheet, Status
from ccd.domain.splits import Split
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ShortLabel, button, label
from ccd_gui.widgets.concept_box import ConceptBox
from ccd_gui.workspaces.review.concept_rows import ConceptRows

_HINTS = {"Mark unsure": "unsure", "Add a concept": "add", "Review by concept": "tiles", "Keys": "all keys"}


class DecisionPanel(QWidget):
    """`image_is_visible` is set by whoever shows the image: nothing is decided on one that the reader cannot see."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.sheet: Sheet | None = None
        self._image_is_visible = False
        self.title = ShortLabel("heading")
        self.status = ShortLabel("muted")
        self.advice = label(role="muted", wrap=True)
        self.hints = label(role="muted", wrap=True)
        self.definition = label(role="muted", wrap=True)
        self.rows = ConceptRows()
        self.add_box = ConceptBox(session, "Add a concept by name or code", may_create=True)
        self.confirm_button = button("Confirm and go on", self.confirm, "primary")
        self.confirm_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)

        layout = QVBoxLayout(self)
        layout.setSpacing(6)
        layout.setContentsMargins(10, 8, 10, 8)
        for widget in (
            self.title,
            self.status,
            self.rows,
            self.definition,
            self.advice,
            self.add_box,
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
        session.editor.sheets_changed.connect(self._start_again)
        session.editor.edited.connect(self._show_edit)
        session.jobs.changed.connect(self._show_advice)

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

    def toggle(self, row: int) -> None:
        if self.sheet and 0 <= row < len(self.sheet.rows):
            self.decide(row, self.sheet.toggled(self.sheet.rows[row]))

    def decide(self, row: int, state: State) -> None:
        if self.sheet and 0 <= row < len(self.sheet.rows):
            self._decide_concept(self.sheet.rows[row], state)

    def confirm(self) -> None:
        if not (self.sheet and self.can_decide):
            return
        session = self._session
        if disputes := self.sheet.annotations.disputes:
            self.rows.setCurrentRow(min(map(self.sheet.rows.index, disputes)))
            session.told.emit(f"Readers differ on {counted(len(disputes), 'concept')} here. Decide those first.")
            return
        if (edit := self.sheet.confirm()) and not session.editor.apply(edit):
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
        if is_first_run or any(session.project.concepts[row].merged_into is not None for row in sheet.rows):
            self._drop_sheet()
        else:
            sheet.update(session.editor.annotations(sheet.image))

    def _follow_current(self) -> None:
        image = self._session.selection.current
        is_new = self.sheet is None or self.sheet.image != image
        if is_new:
            self.sheet = None if image is None else self._session.editor.sheet(image)
        self._present()
        if is_new:
            self.rows.setCurrentRow(0)
            self.changed.emit()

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
        is_learnt = self._session.project.images.splits[sheet.image] == Split.TRAIN and sheet.annotations.imported
        if is_learnt and run.record.training_images and not run.record.out_of_fold:
            return "The detector has learnt this image's labels, so its scores here flatter it."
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
