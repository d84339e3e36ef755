"""The ways to a project: a folder of images, an existing project, or the demo."""

import itertools
from pathlib import Path

from platformdirs import user_data_path, user_documents_path
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QWidget

from ccd.base.text import counted
from ccd.services.requests.importing import CreateDemo, CreateProject
from ccd.storage.database import DATABASE_NAME, is_project
from ccd_gui.dialogs.new_project import NewProjectDialog
from ccd_gui.state.session import Session

_RECENT_KEPT = 8
_DEMO_HINTS = """\
Once training has ended, step through the images with →. Pick a finding with ↓ to see where it is, and press E to keep \
that place.
Press M and click on a finding to mark it yourself. The next suggestions learn from your click.
Press C to review one finding on many images, enlarged. Under Thresholds, drag the line and count the misses."""


def recent_projects() -> list[tuple[Path, Path]]:
    """(project, its images), the latest first."""
    settings = QSettings()
    projects, sources = (settings.value(f"recent/{key}", [], type=list) for key in ("projects", "sources"))
    assert isinstance(projects, list) and isinstance(sources, list)
    return [(Path(project), Path(source)) for project, source in zip(projects, sources, strict=False)]


class Opening:
    def __init__(self, window: QWidget, session: Session) -> None:
        self._window = window
        self._session = session
        session.opened.connect(self._remember)

    def choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Open a folder of images, or a project"):
            self.open(Path(folder))

    def open(self, folder: Path) -> None:
        """A folder of images that has a project already leads to that, so that nobody reviews it twice."""
        folder = folder.expanduser().resolve()
        folder = folder.parent if folder.name == DATABASE_NAME else folder
        made_from_it = (project for project, source in recent_projects() if source == folder)
        if project := next(filter(is_project, [folder, *made_from_it]), None):
            self._session.open(project)
        else:
            self.new_project(folder)

    def choose_folder_for_new_project(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Choose a folder of images"):
            self.new_project(Path(folder).resolve())

    def new_project(self, source: Path) -> None:
        if not source.is_dir():
            self._session.warned.emit(f"{source} is not a folder. Open a folder of images, or a project.")
            return

        names = itertools.chain([source.name], (f"{source.name} {number}" for number in itertools.count(2)))
        place = next(path for name in names if not (path := user_documents_path() / "CCD" / name).exists())
        dialog = NewProjectDialog(self._window, self._session.jobs, source, place)
        dialog.accepted.connect(lambda: self._create(dialog.request))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def open_demo(self) -> None:
        project = user_data_path("CCD", appauthor=False) / "demo" / "Synthetic findings"

        def begin() -> None:
            self._session.advised.emit(_DEMO_HINTS)
            if not self._session.run:
                selection, is_labelled = self._session.selection, self._session.project.images.has_label_row
                selection.go_to(int(is_labelled[selection.images].argmin()))
                self._session.training.start_usual()

        def open_and_train() -> None:
            self._session.open(project, then=begin)

        if is_project(project):
            open_and_train()
        elif not self._session.jobs.is_running(CreateDemo):
            job = self._session.jobs.start("Making the demo", CreateDemo(project))
            job.succeeded.connect(open_and_train)
            job.failed.connect(self._session.warned)

    def _create(self, request: CreateProject) -> None:
        job = self._session.jobs.start("Making the project", request)
        job.succeeded.connect(lambda: self._session.open(request.project, then=self._mention_unreadable))
        job.failed.connect(self._session.warned)

    def _mention_unreadable(self) -> None:
        if problems := self._session.project.images.problems:
            self._session.warned.emit(
                f"{counted(len(problems), 'image')} cannot be read. Data lists each with its reason."
            )

    def _remember(self) -> None:
        project = self._session.project
        others = [entry for entry in recent_projects() if entry[0] != project.folder]
        entries = [(project.folder, project.source), *others][:_RECENT_KEPT]
        for at, key in enumerate(("projects", "sources")):
            QSettings().setValue(f"recent/{key}", [str(entry[at]) for entry in entries])
