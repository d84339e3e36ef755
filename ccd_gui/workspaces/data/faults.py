"""One list of faults, with the chosen entry's images."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from ccd.base.text import examples
from ccd.presentation.audit import FaultList
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import button, column, label, row
from ccd_gui.widgets.strip import ThumbnailStrip
from ccd_gui.widgets.table import Column, Table

_SAMPLES = {"Kind": "same patient", "Splits": "train, valid, test", "Labels": "differ", "Doubt": "may be missing"}
_SAMPLES |= {"Score": "00.00%", "Line": "000000", "Found on": "0000-00-00"}


class FaultPage(QWidget):
    def __init__(self, session: Session, faults: FaultList) -> None:
        super().__init__()
        self._session, self.faults = session, faults
        has_images = faults.key != "unmatched"
        columns = [
            Column(name, partial(self._cell, at), None, _SAMPLES.get(name, ""))
            for at, name in enumerate(faults.headings)
        ]
        self.table = Table(faults.title, [Column("Images", self._names)] * has_images + columns)
        self.about = label(wrap=True)
        self.strip = ThumbnailStrip(session, "The entry's images", 150)
        self.review_button = button("Open the list in Review", self.review, "primary")
        top = row(self.about, self.review_button)
        top.setStretch(0, 1)
        self.setLayout(row(column(top, self.table, self.strip, margin=10, spacing=10)))
        self.review_button.setVisible(has_images)
        self.table.picked.connect(self._show_entry)
        self.table.opened.connect(lambda at: self.review(next(iter(self.faults.entries[at].images), None)))
        self.strip.clicked.connect(self.review)
        session.closing.connect(lambda: self.table.show_keys([]))

    def present(self, faults: FaultList, when_empty: str) -> None:
        self.faults, self.table.empty_text = faults, when_empty
        self.about.setText(faults.about)
        self.table.show_keys(range(len(faults.entries)))
        self.table.select(self.table.selected or self.table.keys[:1].tolist())
        self.review_button.setEnabled(bool(faults.entries))
        self._show_entry()

    def review(self, first: int | None = None) -> None:
        if images := dict.fromkeys(image for at in self.table.keys for image in self.faults.entries[at].images):
            self._session.selection.review_images(self.faults.title, list(images), first)

    def _cell(self, at: int, key: int) -> str:
        return self.faults.entries[key].cells[at]

    def _names(self, key: int) -> str:
        return examples([self._session.project.images.ids[image] for image in self.faults.entries[key].images], 4)

    def _show_entry(self) -> None:
        images = np.array([image for at in self.table.selected for image in self.faults.entries[at].images], int)
        self.strip.present(images, lambda at: str(self._session.project.images.splits[images[at]]))
        self.strip.setVisible(bool(len(images)))
