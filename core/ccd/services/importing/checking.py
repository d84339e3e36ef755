"""Looking at a project's files again, so that no label or decision is applied to another picture."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.image_ids import original_path
from ccd.imaging.loading import MISSING, FileState, file_digest, inspect_file, is_untouched
from ccd.services.importing.file_changes import find_changes, write_changes
from ccd.services.importing.writing import settle_splits
from ccd.storage.project import Project
from ccd.storage.transactions import transaction

_FILES_A_TASK = 8


def inspect_files(
    source: Path, paths: Sequence[str], earlier: Mapping[str, FileState], progress: Progress
) -> dict[str, FileState]:
    """Returns each path's state, in their order. A file that is untouched since its `earlier` state is not read."""
    progress.begin("Checking images", len(paths))
    states, folder = {}, f"{source}/"
    for path in paths if earlier else ():
        if (state := earlier.get(path)) and state.fingerprint and is_untouched(folder + path, state):
            states[path] = state
            progress.advance()

    def inspect(task: list[str]) -> dict[str, FileState]:
        return {path: inspect_file(source / path, earlier.get(path)) for path in task}

    rest = [path for path in paths if path not in states]
    tasks = (rest[start : start + _FILES_A_TASK] for start in range(0, len(rest), _FILES_A_TASK))
    for found in map_ahead(inspect, tasks, ahead=64):
        states |= found
        progress.advance(len(found))
    return {path: states[path] for path in paths}


def check_files(project: Project, progress: Progress) -> list[FileState]:
    """Takes note of files that have gone, changed or swapped places, and returns each image's state.

    Another picture in an image's file becomes a new image. If all have gone, the drive has, and nothing is noted.
    """
    paths, earlier = project.images.paths, project.file_states()
    places = list(dict.fromkeys(map(original_path, paths)))
    files = inspect_files(project.source, places, dict(zip(paths, earlier, strict=True)), progress)
    changes = find_changes(paths, earlier, {path: file for path, file in files.items() if file.problem != MISSING})
    if not changes.readable:
        where = "in its folder" if project.images.has_dicom else f"at {project.source}"
        raise UserError(
            f"None of the project's images can be read {where}. Connect its drive, or say where they are now"
            " (File ▸ Relink images, or ccd relink)."
        )
    if not (changes.states or changes.paths or changes.new):
        return earlier
    with transaction(project.database):
        write_changes(project, changes)
        settle_splits(project)
    if changes.replaced:
        progress.notice(
            f"Another picture was found in {counted(changes.replaced, 'file')}. Each is a new image, with no labels."
            " The old ones keep theirs, and count as missing."
        )
    return [FileState(problem=state.problem) if state.problem else state for state in project.file_states()]


def verify_files(project: Project, progress: Progress) -> bool:
    """Call it before labels or decisions leave the project. Returns whether the project's images have changed.

    It costs one `stat` for each untouched file. It writes only if a file's content has changed, and a missing file or
    drive is no error.
    """
    progress.begin("Checking images")
    folder = f"{project.source}/"
    states = zip(project.images.paths, project.file_states(), strict=True)
    if is_changed := any(_has_other_bytes(folder + path, state) for path, state in states):
        check_files(project, progress)
    return is_changed


def holds_another_picture(project: Project, image: int) -> bool:
    """For one image, before it is shown or decided on. It changes nothing: `verify_files` does."""
    path, state = project.image_path(image), project.image_store.file_state(image)
    if not _has_other_bytes(str(path), state):
        return False
    now = inspect_file(path)
    return not (now.problem or now.shows_same_as(state))


def _has_other_bytes(path: str, state: FileState) -> bool:
    if state.digest and not is_untouched(path, state):
        with suppress(OSError):
            return file_digest(Path(path)) != state.digest
    return False
