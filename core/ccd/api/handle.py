"""What a Project and its Runs share: where the project is, and how its cases are named."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ccd.api.progress import send, shown_progress, tell
from ccd.domain.splits import parse_split
from ccd.presentation.exporting import export_notes
from ccd.services.exporting.rows import table_rows
from ccd.services.importing.checking import verify_files
from ccd.services.requests.base import ProjectRequest, Result
from ccd.services.requests.exporting import ALL, Export, parse_split_choice
from ccd.storage.project import Project

PathLike = str | os.PathLike[str]
INDEX_NAME = "ID"


def as_path(path: PathLike) -> Path:
    return Path(path).expanduser()


@dataclass(frozen=True)
class Handle:
    """Holds no connection. So there is nothing to close, any thread may use it, and each call sees the latest state."""

    folder: Path
    identify: bool

    def opened(self) -> Project:
        return Project(self.folder)

    @contextmanager
    def verified(self) -> Iterator[Project]:
        """For tables of cases: a file that now holds another picture must not get the earlier one's row."""
        with self.opened() as project:
            with shown_progress() as progress:
                verify_files(project, progress)
            yield project

    def send(self, request: ProjectRequest[Result]) -> Result:
        with self.opened() as project:
            return send(request, project)

    def rows(self, project: Project, split: str = ALL) -> tuple[np.ndarray, pd.Index]:
        """Returns a split's images, and the index that all tables of them share."""
        chosen = None if split == ALL else parse_split(split)
        images, ids = table_rows(project, chosen, project.exported_ids(self.identify))
        return images, pd.Index(ids, name=INDEX_NAME)

    def export(
        self,
        path: PathLike,
        format: str | None,
        split: str | None,
        run: str | None,
        ids: PathLike | None,
        concept: str | None = None,
    ) -> Path:
        listed = None if ids is None else as_path(ids)
        tell(
            *export_notes(
                self.send(Export(as_path(path), format, parse_split_choice(split), run, listed, self.identify, concept))
            )
        )
        return as_path(path)
