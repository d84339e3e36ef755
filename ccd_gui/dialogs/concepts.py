"""The project's concepts: add, rename, describe and merge them."""

from dataclasses import replace

from PySide6.QtWidgets import QCheckBox, QDialog, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from ccd.base.errors import explain
from ccd.domain.concepts import Concept, ConceptSearch
from ccd.services.requests.review import MergeConcepts
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ask, button, column, label, row
from ccd_gui.widgets.concept_box import ConceptBox
from ccd_gui.widgets.table import Column, Table


class ConceptsDialog(QDialog):
    """A change is saved when its field is left."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Concepts")
        self._session = session
        self._shown: int | None = None
        self.search = QLineEdit(placeholderText="Search, or type new concepts with ; between")
        columns = [
            Column("Concept", lambda at: session.project.concepts[at].title),
            Column("Code", lambda at: session.project.concepts[at].code, sample="C00000000000"),
        ]
        self.table = Table("Concepts", columns)
        self.table.empty_text = "No such concept yet. Enter adds it."
        self.name, self.code, self.synonyms = QLineEdit(), QLineEdit(), QLineEdit(placeholderText="With ; between")
        self.definition = QPlainTextEdit(tabChangesFocus=True, placeholderText="When readers here call it present")
        self.is_umls = QCheckBox("The code is a real UMLS CUI")
        self.merge_box = ConceptBox(session, "Another concept, which it becomes part of")
        self.problem = label(role="problem", wrap=True)
        self._fields = QWidget()
        form = QFormLayout(self._fields)
        form.setContentsMargins(0, 0, 0, 0)
        for title, field in (
            ("&Name", self.name),
            ("&Code", self.code),
            ("", self.is_umls),
            ("&Synonyms", self.synonyms),
        ):
            form.addRow(title, field)
        form.addRow("&Definition", self.definition)
        form.addRow("&Merge into", self.merge_box)
        left = column(row(self.search, button("Add", self._add)), self.table)
        both = row(left, column(self._fields, self.problem, row(None, button("Close", self.accept))), margins=(10,) * 4)
        both.setSpacing(14)
        self.setLayout(both)
        left.setMinimumWidth(540)
        self.resize(1000, 480)

        self.search.textChanged.connect(self._list)
        self.search.returnPressed.connect(self._take_match_or_add)
        self.table.picked.connect(self._show)
        for line in (self.name, self.code, self.synonyms):
            line.editingFinished.connect(self._save)
        self.is_umls.clicked.connect(self._save)
        self.merge_box.chosen.connect(self._merge)
        session.run_changed.connect(self._read)
        self._read()

    def done(self, result: int) -> None:
        self._save()
        self._session.editor.sheets_changed.emit()
        super().done(result)

    def _read(self) -> None:
        concepts = self._session.project.concepts
        self._index = ConceptSearch(concepts, [0] * len(concepts))
        self._list()

    def _list(self) -> None:
        concepts, typed = self._session.project.concepts, self.search.text().rpartition(";")[2]
        found = self._index.find(typed, len(concepts))
        self.table.show_keys(found if typed.strip() else sorted(found, key=lambda at: concepts[at].title.casefold()))
        self.table.select(self.table.selected or self.table.keys[:1].tolist())
        self._show()

    def _take_match_or_add(self) -> None:
        if len(self.table.keys) and ";" not in self.search.text():
            self.name.setFocus()
        else:
            self._add()

    def _add(self) -> None:
        added = [self._session.editor.add_concept(text) for text in self.search.text().split(";") if text.strip()]
        self.search.clear()
        self._read()
        self.table.select([at for at in added[-1:] if at is not None])
        self._show()

    def _show(self) -> None:
        self._save()
        self._shown = next(iter(self.table.selected), None)
        concept = Concept("") if self._shown is None else self._session.project.concepts[self._shown]
        for line, text in (
            (self.name, concept.name),
            (self.code, concept.code),
            (self.synonyms, "; ".join(concept.synonyms)),
        ):
            if line.text() != text:  # or the cursor would jump under the fingers
                line.setText(text)
                line.setCursorPosition(0)
        self.name.setPlaceholderText(concept.code)
        if self.definition.toPlainText().strip() != concept.definition:
            self.definition.setPlainText(concept.definition)
        self.is_umls.setChecked(concept.is_umls)
        self._fields.setEnabled(self._shown is not None)

    def _save(self) -> None:
        if self._shown is None:
            return
        project, old = self._session.project, self._session.project.concepts[self._shown]
        is_same = self.synonyms.text() == "; ".join(old.synonyms)
        synonyms = old.synonyms if is_same else tuple(self.synonyms.text().split(";"))
        texts = self.code.text(), self.name.text(), synonyms, self.definition.toPlainText()
        if (new := replace(Concept(*texts, self.is_umls.isChecked()), merged_into=old.merged_into)) == old:
            return
        try:
            with self._session.own_change():
                project.vocabulary.edit(self._shown, new)
        except Exception as error:
            if (cause := explain(error)) is None:
                raise
            self.problem.setText(f"{old.title} was not changed. {cause}")
            return
        self.problem.clear()
        project.reload_concepts()
        self.table.viewport().update()

    def _merge(self, target: int) -> None:
        self.merge_box.clear()
        if self._shown is not None and target != self._shown:
            old, kept = (self._session.project.concepts[at].title for at in (self._shown, target))
            question = f"Merge “{old}” into “{kept}”? Images with either will have “{kept}”. That cannot be undone."
            if ask(self, question, "Merge"):
                again = " Train again, for the detector to learn them as one." if self._session.run else ""
                request = MergeConcepts(self._shown, target)
                self._session.change_project("Merging concepts", request, lambda _: f"Merged {old} into {kept}.{again}")
