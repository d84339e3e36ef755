"""Shows what a folder holds, before a project is made of it."""

import os
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QGridLayout,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.aim import Aim
from ccd.domain.image_ids import ImageIndex
from ccd.domain.splits import Split
from ccd.formats.image_tables import AS_FOUND
from ccd.presentation.importing import AIMS, grouping_text
from ccd.services.importing.folders import walk
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.summary import SurveySummary, TableSummary
from ccd.services.requests.importing import CreateProject, SurveyFolder, SurveyProblem
from ccd_gui.dialogs.grouping import GroupingChoice
from ccd_gui.dialogs.label_file import LabelFileDialog
from ccd_gui.tasks.jobs import Job, Jobs
from ccd_gui.widgets.basic import ShortLabel, button, label, plain_tooltip, row
from ccd_gui.widgets.job_strip import JobRow

_PATH = Qt.ItemDataRole.UserRole
_TYPING_PAUSE_MS = 500


class NewProjectDialog(QDialog):
    def __init__(self, parent: QWidget, jobs: Jobs, source: Path, place: Path) -> None:
        super().__init__(parent)
        self.setWindowTitle("New project")
        self.source = source
        self.choice = LabelChoice()
        self._jobs = jobs
        self._job: Job | None = None
        heading = ShortLabel("heading")
        heading.setText(str(source))
        self.summary = label(wrap=True)
        self.notes = label(role="muted", wrap=True)
        self.problem = label(role="problem", wrap=True)
        self.tables = QTreeWidget()
        self.tables.setRootIsDecorated(False)
        self.tables.setStyleSheet("QTreeWidget::item { padding: 3px; }")  # or the tick box is cut off
        self.tables.setHeaderLabels(["File", "Rows", "Read as"])
        self.grouping, self.patients, self.aim = GroupingChoice(), label(wrap=True), QComboBox()
        self.aim.addItem("As the concepts suggest")
        for aim, meaning in AIMS.items():
            self.aim.addItem(f"{aim.capitalize()}: {meaning}", aim)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self.place = QLineEdit(str(place))
        self.place.setAccessibleName("Project folder")
        self.create_button = button("Create project", self.accept, "primary")
        self.preview_button = button("Preview or correct…", self._preview)
        self.preview_button.setEnabled(False)
        self.create_button.setDefault(True)

        self._layout = QVBoxLayout(self)
        self._layout.setSpacing(10)
        for widget in (heading, self.summary, self.tables):
            self._layout.addWidget(widget)
        others = button("Choose label files…", self._choose_label_files), button("Use no labels", self._use_no_labels)
        self._layout.addLayout(row(self.preview_button, *others, None))
        self._layout.addWidget(self.notes)
        form = QGridLayout()
        fields = {
            "Tell patients by": row(self.grouping),
            "": row(self.patients),
            "Aim": row(self.aim, None),
            "Keep the project in": row(self.place, button("Change…", self._choose_place)),
        }
        for at, (title, field) in enumerate(fields.items()):
            form.addWidget(label(title), at, 0)
            form.addLayout(field, at, 1)
        form.setColumnStretch(1, 1)
        self._layout.addLayout(form)
        self._layout.addWidget(self.problem)
        assurance = label("The images stay where they are, and are never changed.", "muted")
        self._layout.addLayout(row(assurance, None, button("Cancel", self.reject), self.create_button))
        self.resize(780, 600)
        self.grouping.changed.connect(self._regroup)
        self._pause.timeout.connect(self._look)
        self.tables.itemChanged.connect(lambda: QTimer.singleShot(0, self, self._use_ticked_files))
        self.tables.itemSelectionChanged.connect(
            lambda: self.preview_button.setEnabled(bool(self.tables.selectedItems()))
        )
        self.tables.itemDoubleClicked.connect(self._preview)
        self.finished.connect(self._stop_looking)
        self._look()

    @property
    def project_folder(self) -> Path:
        return Path(self.place.text().strip()).expanduser().resolve()

    @property
    def request(self) -> CreateProject:
        aim = Aim(self.aim.currentData()) if self.aim.currentIndex() else None
        return CreateProject(self.project_folder, self.source, self.choice, self.grouping.group_by, aim, identify=True)

    def accept(self) -> None:
        folder = self.project_folder
        if not self.place.text().strip() or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
            self._show_problem("Name a new or empty folder for the project.")
        else:
            super().accept()

    def _regroup(self) -> None:
        self._stop_looking()
        self.create_button.setEnabled(False)
        self.patients.clear()
        self._pause.start()

    def _look(self) -> None:
        self._stop_looking()
        self.create_button.setEnabled(False)
        self._show_problem("")
        job = self._job = self._jobs.start(
            "Reading the folder", SurveyFolder(self.source, self.choice, self.grouping.group_by)
        )
        self._layout.insertWidget(1, JobRow(job, can_cancel=False))
        job.then(self._present)
        job.failed.connect(self._show_problem)

    def _stop_looking(self) -> None:
        self._pause.stop()
        if self._job in self._jobs.running:
            assert self._job is not None
            self._job.succeeded.disconnect(self._present)
            self._job.cancel()
        self._job = None

    def _show_problem(self, text: str) -> None:
        self.problem.setText(text)
        self.problem.setVisible(bool(text))

    def _present(self, survey: SurveySummary | SurveyProblem) -> None:
        if isinstance(survey, SurveyProblem):
            self._show_problem(f"{survey.problem.replace(f'{self.source}{os.sep}', '')} Or choose Preview or correct.")
            paths = dict.fromkeys([*map(str, self.choice.files or ()), *survey.files])
            self._list([TableSummary(path, "", False, 0, "") for path in paths], survey.problem)
            return
        images, labelled = survey.images, survey.labelled
        splits = [f"{images[s]:,} {s} ({labelled.get(s, 0):,} labelled)" for s in Split if s in images]
        lines = [
            f"{counted(sum(images.values()), 'image')}: {', '.join(splits)}",
            counted(survey.concepts, "concept")
            + f", {survey.named_concepts:,} with names" * bool(survey.named_concepts),
        ]
        if not labelled.get(Split.VALID):
            lines.append("There is no labelled validation split, so a fifth of the labelled patients will be held out.")
        patients = [grouping_text(survey.grouping)] if survey.grouping.patients or not survey.has_dicom else []
        headers = ["DICOM headers are read when the project is made, and their patients count too."]
        self.patients.setText(" ".join(patients + headers * survey.has_dicom))
        self.aim.setItemText(0, f"As the concepts suggest ({survey.default_aim})")
        self.summary.setText("\n".join(lines))
        self.notes.setText("\n".join(survey.notes[:6]))
        self._list(survey.tables)
        self.create_button.setEnabled(True)
        if not self.grouping.pattern.hasFocus():
            self.create_button.setFocus()

    def _list(self, tables: list[TableSummary], problem: str = "") -> None:
        """The file that the problem names, or else the first with labels, is ready to be previewed."""
        self.tables.clear()
        self.tables.addTopLevelItems(items := [self._item(table) for table in tables])
        for column in range(2):
            self.tables.resizeColumnToContents(column)
        self.tables.setColumnWidth(0, self.tables.columnWidth(0) + 24)  # the style's tick box is wider than Qt reckons
        for item, table in reversed(list(zip(items, tables, strict=True))):
            if table.kind == "labels" or table.path in problem:
                self.tables.setCurrentItem(item)

    def _preview(self) -> None:
        path, source = self.tables.selectedItems()[0].data(0, _PATH), self.source
        correction = self.choice.corrections.get(path, AS_FOUND)
        dialog = LabelFileDialog(
            self, Path(path), lambda: ImageIndex(walk(source, Progress()).images), correction, "Use"
        )

        def use() -> None:
            files = None if self.choice.files is None else list(dict.fromkeys([*self.choice.files, Path(path)]))
            self.choice = LabelChoice(files, {**self.choice.corrections, path: dialog.correction})
            self._look()

        dialog.accepted.connect(use)
        dialog.open()

    def _item(self, table: TableSummary) -> QTreeWidgetItem:
        path = Path(table.path)
        name = path.relative_to(self.source) if path.is_relative_to(self.source) else path
        verdict = table.kind.capitalize() if table.used else table.remark and f"Not used: {table.remark}"
        item = QTreeWidgetItem([str(name), f"{table.rows:,}" if table.rows else "", verdict])
        item.setToolTip(2, plain_tooltip(verdict))
        item.setData(0, _PATH, str(path))
        if table.kind in ("labels", ""):
            item.setCheckState(0, Qt.CheckState.Checked if table.used else Qt.CheckState.Unchecked)
        return item

    def _use_ticked_files(self) -> None:
        items = (self.tables.topLevelItem(at) for at in range(self.tables.topLevelItemCount()))
        ticked = [Path(i.data(0, _PATH)) for i in items if i and i.checkState(0) == Qt.CheckState.Checked]
        self.choice = replace(self.choice, files=ticked)
        self._look()

    def _use_no_labels(self) -> None:
        self.choice = LabelChoice([])
        self._look()

    def _choose_label_files(self) -> None:
        kinds = "Tables (*.csv *.tsv *.txt *.xlsx);;All files (*)"
        if paths := QFileDialog.getOpenFileNames(self, "Choose all the label files", str(self.source), kinds)[0]:
            self.choice = replace(self.choice, files=list(map(Path, paths)))
            self._look()

    def _choose_place(self) -> None:
        if parent := QFileDialog.getExistingDirectory(self, "Keep the project in", str(self.project_folder.parent)):
            self.place.setText(str(Path(parent) / self.project_folder.name))
