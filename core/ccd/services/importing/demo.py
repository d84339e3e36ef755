"""The demo project. Its images and boxes are written beside it."""

from pathlib import Path

from ccd.base.progress import Progress
from ccd.domain.aim import Aim
from ccd.imaging.demo import write_demo
from ccd.services.importing.create import create_project
from ccd.services.review.marks import import_marks
from ccd.storage.project import Project

_NOTE = "Every image here is synthetic."


def create_demo_project(folder: Path, progress: Progress) -> None:
    source, boxes = folder.with_name(f"{folder.name} images"), folder.with_name(f"{folder.name} boxes.csv")
    if not source.exists():
        write_demo(source, boxes, progress)
    create_project(folder, source, None, progress, [_NOTE], aim=Aim.FINDINGS)
    with Project(folder) as project:
        import_marks(project, boxes, progress)
        project.settings.update(learns=True)
