"""What has happened to a project's files, and writing that down. No image is ever deleted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ccd.base.errors import UserError
from ccd.domain.image_ids import displaced_path, is_displaced, original_path, stem, without_suffix
from ccd.domain.splits import Split, split_in_folders
from ccd.imaging.loading import MISSING, FileState
from ccd.services.importing.grouping import GROUP_BY, update_path_keys
from ccd.services.importing.matching import match_files
from ccd.services.importing.writing import give_splits
from ccd.storage.project import Project
from ccd.storage.transactions import transaction

_REPLACED = "another picture has taken its place"
_REUSED_PATHS = "reused_paths"


@dataclass(frozen=True)
class FileChanges:
    """`paths` and `states` hold only what differs. `new` are the files that are none of the images, by path."""

    paths: dict[int, str]
    states: dict[int, FileState]
    new: dict[str, FileState]
    found: int
    readable: int
    moved: int
    changed: int
    replaced: int


def find_changes(paths: Sequence[str], earlier: Sequence[FileState], files: Mapping[str, FileState]) -> FileChanges:
    places = match_files(paths, earlier, files)
    taken = set(places.values())
    new = {path: file for path, file in files.items() if path not in taken}
    # A missing image must not show the file that now lies at its place.
    displaced = {at: displaced_path(path, at) for at, path in enumerate(paths) if at not in places and path in files}
    moved = {at: path for at, path in places.items() if path != paths[at]}

    def state_of(at: int) -> FileState:
        if at in places:
            return files[places[at]]
        return FileState(problem=_REPLACED if at in displaced or is_displaced(paths[at]) else MISSING)

    states = {at: state for at, old in enumerate(earlier) if (state := state_of(at)).differs_from(old)}
    return FileChanges(
        paths=moved | displaced,
        states=states,
        new=new,
        found=len(places),
        readable=sum(not files[path].problem for path in taken),
        moved=sum(path != original_path(paths[at]) for at, path in moved.items()),
        changed=sum(
            bool(earlier[at].digest and state.digest not in (None, earlier[at].digest)) for at, state in states.items()
        ),
        replaced=sum(paths[at] in new for at in displaced),
    )


def write_changes(project: Project, changes: FileChanges) -> range:
    """Returns the ids of the new images. The caller ends its transaction with `settle_splits`."""
    store, old_paths, given = project.image_store, project.images.paths, project.given_splits()
    with transaction(project.database):
        if store.count() != len(old_paths):
            raise UserError("Another window or command has added images meanwhile. Try again.")
        store.move(changes.paths)
        store.update_states(changes.states)
        added = store.add(changes.new)
        if added or any(state.fingerprint for state in changes.states.values()):
            store.link_copies()
        project.reload()
        if changes.paths or changes.new or project.settings.get(GROUP_BY) is None:  # format 1 had no such keys
            update_path_keys(project, old_paths)

        splits = {
            at: split
            for at, path in changes.paths.items()
            if (split := split_in_folders(path)) and split != split_in_folders(old_paths[at])
        }
        left_by, listed = {old_paths[at]: at for at in changes.paths}, project.listed_order()
        heirs = {at: left_by[path] for at, path in zip(added, changes.new, strict=True) if path in left_by}
        # The split and the row in a submission belong to the place, whatever picture is put there.
        splits |= {at: Split(given[old]) for at, old in heirs.items() if given[old]}
        store.set_listed_order({at: listed[old] for at, old in heirs.items() if old in listed})
        give_splits(project, splits)

        occupied = {*changes.paths.values(), *changes.new}
        reused = {old for old, at in left_by.items() if old in occupied or stem(old) != stem(changes.paths[at])}
        if reused:
            project.settings.update(**{_REUSED_PATHS: sorted({*project.settings.get(_REUSED_PATHS, ()), *reused})})
    return added


def paths_of_other_pictures(project: Project) -> set[str]:
    """Paths, without suffix, at which another picture lay before. A table's row for one may be meant for that."""
    missing = (project.images.paths[at] for at, problem in project.images.problems.items() if problem == MISSING)
    return set(map(without_suffix, [*project.settings.get(_REUSED_PATHS, ()), *missing]))
