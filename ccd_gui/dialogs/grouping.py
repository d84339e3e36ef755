"""Choosing how paths tell patients apart."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QDialog, QLineEdit, QWidget

from ccd.base.text import counted, examples
from ccd.domain.path_groups import AUTOMATIC, BY_FOLDER, NOT_BY_PATH, check_pattern, groups_from_paths
from ccd.services.importing.grouping import GROUP_BY
from ccd.storage.project import Project
from ccd_gui.tasks.background import BackgroundTask
from ccd_gui.widgets.basic import button, column, label, row

_WAYS = {
    "Repeated folders and names": AUTOMATIC,
    "Each folder is a patient": BY_FOLDER,
    "A pattern in the path": "",
    "Only headers and tables": NOT_BY_PATH,
}
_PATTERN_HELP = "{patient}_* takes what stands before the first _ of a file's name. A regular expression works too."


class GroupingChoice(QWidget):
    changed = Signal()

    def __init__(self, group_by: str = AUTOMATIC) -> None:
        super().__init__()
        self.way, self.pattern = QComboBox(), QLineEdit(placeholderText="{patient}_*")
        self.way.setAccessibleName("Tell patients by")
        self.pattern.setAccessibleName("Pattern")
        self.pattern.setToolTip(_PATTERN_HELP)
        for text, way in _WAYS.items():
            self.way.addItem(text, way)
        is_pattern = group_by not in _WAYS.values()
        self.way.setCurrentIndex(self.way.findData("" if is_pattern else group_by))
        self.pattern.setText(group_by if is_pattern else "")
        layout = row(self.way, self.pattern, None)
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        self.pattern.setVisible(is_pattern)
        self.way.currentIndexChanged.connect(self._change_way)
        self.pattern.textEdited.connect(self.changed)

    @property
    def group_by(self) -> str:
        return str(self.way.currentData() or self.pattern.text().strip() or self.pattern.placeholderText())

    def _change_way(self) -> None:
        self.pattern.setVisible(not self.way.currentData())
        if not self.way.currentData():
            self.pattern.setFocus()
        self.changed.emit()


class GroupingDialog(QDialog):
    def __init__(self, parent: QWidget, project: Project) -> None:
        super().__init__(parent)
        self.setWindowTitle("Group by patient")
        self._paths, self._task = project.images.paths, BackgroundTask(self)
        self.choice = GroupingChoice(project.settings.get(GROUP_BY, AUTOMATIC))
        self.outcome = label(wrap=True)
        self.use_button = button("Group", self.accept, "primary")
        self.use_button.setDefault(True)
        about = "A patient's images stay in one split. DICOM headers and a table's patient column always count."
        parts = (
            label(about, "muted", wrap=True),
            row(label("Tell patients by"), self.choice),
            label(f"A path here: {self._paths[0]}", "muted", wrap=True),
            self.outcome,
        )
        buttons = row(None, button("Cancel", self.reject), self.use_button)
        self.setLayout(row(column(*parts, None, buttons, spacing=10, margin=6)))
        self.resize(660, 200)
        self.choice.changed.connect(self._try_out)
        self._task.failed.connect(lambda cause: self.outcome.setText(f"⚠ {cause}"))
        self.finished.connect(self._task.forget)
        self._try_out()

    def _try_out(self) -> None:
        paths, group_by = self._paths, self.choice.group_by
        self.use_button.setEnabled(False)

        def find() -> list[str]:
            check_pattern(paths, group_by)
            return list(dict.fromkeys(filter(None, groups_from_paths(paths, group_by).keys())))

        self._task.run(find, self._present)

    def _present(self, keys: list[str]) -> None:
        found = f"{counted(len(keys), 'patient')}: {examples(keys)}" if keys else "no patients"
        self.outcome.setText(f"The paths give {found}.")
        self.use_button.setEnabled(True)
