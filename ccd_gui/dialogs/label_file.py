"""One label file: how it stands, how it was understood, and the means to correct that."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox, QDialog, QPlainTextEdit, QWidget

from ccd.base.text import counted
from ccd.domain.image_ids import ImageIndex
from ccd.formats import tables
from ccd.formats.image_tables import Correction, ImageRow, ImageRows, read_image_table
from ccd.formats.reports import as_columns
from ccd_gui.tasks.background import BackgroundTask
from ccd_gui.widgets.basic import button, column, label, row
from ccd_gui.widgets.table import Column, Table

_LINES_SHOWN = 12
_BETWEEN = {"As found": None, "Semicolon": ";", "Comma": ",", "Bar": "|", "Space": " ", "One concept a cell": ""}


def _concepts_text(row: ImageRow) -> str:
    return "  |  ".join([*(row.concepts or ()), *(f"{code} (unsure)" for code in row.unsure)])


class LabelFileDialog(QDialog):
    """`find_images` runs off the window's thread."""

    def __init__(
        self, parent: QWidget, path: Path, find_images: Callable[[], ImageIndex], correction: Correction, action: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(path.name)
        self.rows: list[ImageRow] = []
        self._start = correction
        self._reader = BackgroundTask(self)
        self.raw = QPlainTextEdit(readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.raw.setObjectName("raw")
        self.raw.setMaximumHeight(170)
        self.header, self.image_column, self.concept_column, self.between = self._boxes = [
            QComboBox() for _ in range(4)
        ]
        columns = [
            Column("Line", lambda at: str(self.rows[at].line), lambda keys: -keys, "0000000"),
            Column("Image", lambda at: self.rows[at].image, sample="A rather long name of an image"),
            Column("Found", lambda at: "yes" if self._index.has(self.rows[at].image) else "no", sample="Found"),
            Column("Patient", lambda at: self.rows[at].patient or "", sample="A patient's id"),
            Column("Split", lambda at: self.rows[at].split or "", sample="Split"),
            Column("Concepts", lambda at: _concepts_text(self.rows[at])),
        ]
        self.table = Table("As understood", columns)
        self.table.empty_text = "Reading…"
        self.verdict = label(wrap=True)
        self.use_button = button(action, self.accept, "primary")
        self.use_button.setEnabled(False)
        titles = "Header", "Image", "Concepts", "Between concepts"
        choices = row(
            *(column(label(title, "muted"), box, spacing=2) for title, box in zip(titles, self._boxes, strict=True))
        )
        buttons = row(None, button("Cancel", self.reject), self.use_button)
        parts = label("In the file", "heading"), self.raw, choices, label("As understood", "heading"), self.table
        self.setLayout(row(column(*parts, self.verdict, buttons, margin=10)))
        self.resize(860, 620)
        for box in self._boxes:
            box.activated.connect(self._understand)
        self._reader.failed.connect(self._refuse)
        self.finished.connect(self._reader.forget)
        self._reader.run(lambda: (tables.read_table(path), find_images()), lambda found: self._offer(*found))

    @property
    def correction(self) -> Correction:
        return Correction(*(box.currentData() for box in self._boxes))

    def _offer(self, table: tables.Table, index: ImageIndex) -> None:
        self._table, self._index, top = table, index, table.rows[:_LINES_SHOWN]
        width = min(max((len(each.cells) for each in top), default=0), 200)
        cells = [[str(each.line), *(each.cell(at)[:40].replace("\n", " ") for at in range(width))] for each in top]
        self.raw.setPlainText(as_columns([["", *(f"Column {at + 1}" for at in range(width))], *cells]))
        columns = {f"Column {at + 1}": at for at in range(width)}
        options: Any = {"None": 0} | {f"Line {each.line}": each.line for each in top}, columns, columns, _BETWEEN
        for box, choices, value in zip(self._boxes, options, vars(self._start).values(), strict=True):
            for text, data in ({"As found": None} | choices).items():
                box.addItem(text, data)
            box.setCurrentIndex(0 if value is None else box.findData(value))
        self._understand()

    def _understand(self) -> None:
        correction = self.correction
        self.use_button.setEnabled(False)

        def read() -> tuple[ImageRows, int]:
            read = read_image_table(self._table, self._index.has, correction=correction)
            return read, sum(self._index.has(each.image) for each in read.rows)

        self._reader.run(read, lambda found: self._present(*found))

    def _present(self, read: ImageRows, found: int) -> None:
        self.table.show_keys([])
        rows = self.rows = read.rows
        self.table.show_keys(range(len(rows)))
        concepts = {
            code.upper() for codes in {each.scope or tuple(each.concepts or ()) for each in rows} for code in codes
        }
        patients = {each.patient for each in rows} - {None}
        counts = [counted(len(concepts), "concept"), *[counted(len(patients), "patient")] * bool(patients)]
        text = f"{counted(len(rows), 'row')}, {found:,} of them naming an image here; {', '.join(counts)}."
        if read.unread_columns:
            text += f" Columns not read: {', '.join(read.unread_columns)}."
        is_useful = bool(found and (concepts or any(each.patient or each.study or each.split for each in rows)))
        self.verdict.setText(text if is_useful else f"⚠ {text} Choose the columns above.")
        self.use_button.setEnabled(is_useful)

    def _refuse(self, cause: str) -> None:
        self.table.empty_text = ""
        self.table.show_keys([])
        self.verdict.setText(f"⚠ {cause}")
