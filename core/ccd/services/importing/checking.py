"""Looking at image files on all cores."""

from collections.abc import Sequence
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.imaging.loading import FileState, inspect_file, is_untouched
from ccd.storage.project import Project

_FILES_A_TASK = 8


def inspect_files(
    source: Path, names: Sequence[str], earlier: Sequence[FileState | None], progress: Progress
) -> list[FileState]:
    """A file that is untouched since its `earlier` state is not read again."""
    progress.begin("Checking images", len(names))
    states, folder = {}, f"{source}/"
    for at, state in enumerate(earlier):
        if state and is_untouched(folder + names[at], state):
            states[at] = state
            progress.advance()
    rest = [at for at in range(len(names)) if at not in states]
    tasks = (rest[start : start + _FILES_A_TASK] for start in range(0, len(rest), _FILES_A_TASK))
    for found in map_ahead(lambda task: {at: inspect_file(source / names[at]) for at in task}, tasks, ahead=64):
        states |= found
        progress.advance(len(found))
    return [states[at] for at in range(len(names))]


def check_files(project: Project, progress: Progress) -> list[FileState]:
    """Takes note of files that have changed or gone. If all have gone, the drive has, and nothing is noted."""
    earlier = project.file_states()
    states = inspect_files(project.source, project.images.paths, earlier, progress)
    if all(state.problem for state in states):
        raise UserError(
            f"No image can be read at {project.source}. Connect its drive, or say where they are now (File ▸ Relink"
            " images, or ccd relink)."
        )
    project.update_file_states({at: state for at, state in enumerate(states) if state.differs_from(earlier[at])})
    return states
