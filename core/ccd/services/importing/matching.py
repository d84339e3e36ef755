"""Telling which file is which image, by content. A path alone proves nothing."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

from ccd.domain.image_ids import original_path, without_suffix
from ccd.imaging.loading import FileState


def match_files(paths: Sequence[str], earlier: Sequence[FileState], files: Mapping[str, FileState]) -> dict[int, str]:
    """Returns the path at which each image is now. An image whose picture is in none of the `files` is left out."""
    places = {
        at: path
        for at, path in enumerate(paths)
        if (file := files.get(path)) and file.digest and file.digest == earlier[at].digest
    }
    if len(places) == len(paths):
        return places

    def pair(key: Callable[[str, FileState], Hashable], accept: Callable[[FileState, list[str]], bool]) -> None:
        free, taken = defaultdict(list), set(places.values())
        for path, file in reversed(list(files.items())):
            if file.digest and path not in taken:
                free[key(path, file)].append(path)
        for at, state in enumerate(earlier) if free else ():
            if at not in places and (found := free.get(key(original_path(paths[at]), state))) and accept(state, found):
                places[at] = found.pop()

    def looks_the_same(state: FileState, found: list[str]) -> bool:
        return files[found[-1]].shows_same_as(state)

    # Among identical files, the same path wins, and then the same name.
    pair(lambda path, file: (file.digest, path), lambda *_: True)
    pair(lambda path, file: (file.digest, path.rpartition("/")[2]), lambda *_: True)
    pair(lambda path, file: file.digest, lambda *_: True)
    # An edited header, or the same picture saved again: in place, in another format, or under another name.
    pair(lambda path, file: path, looks_the_same)
    pair(lambda path, file: without_suffix(path), looks_the_same)
    pair(lambda path, file: file.fingerprint, lambda state, found: len(found) == 1 and any(state.fingerprint or b""))
    # Where either cannot be read, nothing says that the file is another.
    taken = set(places.values())
    for at, path in enumerate(paths):
        if at not in places and path in files and path not in taken and not (files[path].digest and earlier[at].digest):
            places[at] = path
    return places
