"""A box that finds a concept from a few typed letters of its name or code."""

from collections.abc import Mapping

from PySide6.QtCore import QModelIndex, QStringListModel, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QCompleter, QLineEdit

from ccd.domain.concepts import ConceptSearch, concept_key
from ccd_gui.state.session import Session


class ConceptBox(QLineEdit):
    """With `may_create`, the last choice makes a new concept of the typed text."""

    chosen = Signal(int)
    abandoned = Signal()

    def __init__(self, session: Session, placeholder: str, may_create: bool = False) -> None:
        super().__init__(placeholderText=placeholder)
        self.setAccessibleName(placeholder)
        self._session = session
        self._may_create = may_create
        self.scores: Mapping[int, float] = {}
        """Of the image on screen, by which likely concepts come first."""
        self._search: ConceptSearch | None = None
        self._matches: list[int | None] = []
        self._lines = QStringListModel(self)
        self._completer = QCompleter(self._lines, self)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self._completer.setMaxVisibleItems(13)
        self._completer.setWidget(self)
        popup = self._completer.popup()
        assert popup is not None
        self.popup = popup
        self.popup.setObjectName("choices")
        self.popup.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.popup.clicked.connect(self._choose)
        self.textEdited.connect(self._offer)
        session.opened.connect(self._forget_concepts)

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._forget_concepts()
        super().focusInEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self.popup.isVisible():
                self._choose(self.popup.currentIndex())
            elif self.text().strip():
                self._offer(self.text())
            else:
                self.abandoned.emit()
        elif event.key() == Qt.Key.Key_Escape:
            self.popup.hide()
            self.abandoned.emit()
        else:
            super().keyPressEvent(event)

    def _forget_concepts(self) -> None:
        self._search = None

    def _offer(self, typed: str) -> None:
        project = self._session.project
        if self._search is None:
            frequencies = project.frequencies().tolist()
            self._search = ConceptSearch(project.concepts, frequencies)
        found = self._search.find(typed, scores=self.scores) if typed.strip() else []
        concepts = [project.concepts[concept] for concept in found]
        lines = [f"{concept.name}   ·   {concept.code}" if concept.name else concept.code for concept in concepts]
        self._matches = list(found)
        spellings = {
            concept_key(text) for concept in concepts for text in (concept.code, concept.name, *concept.synonyms)
        } | {""}
        if self._may_create and concept_key(typed) not in spellings:
            lines.append(f"Create the concept “{typed.strip()}”")
            self._matches.append(None)
        self._lines.setStringList(lines)
        self._completer.complete()
        self.popup.setCurrentIndex(self.popup.model().index(0, 0))

    def _choose(self, index: QModelIndex) -> None:
        self.popup.hide()
        concept = self._matches[max(index.row(), 0)]
        if concept is None:
            concept = self._session.editor.add_concept(self.text())
            self._forget_concepts()
        if concept is not None:
            self.chosen.emit(concept)
