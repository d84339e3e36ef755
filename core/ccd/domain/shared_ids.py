"""Telling patients by an id that recurs in each view: `T1/10001` and `T2/10001`, or `00100AP` and `aug_1_00100`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from ccd.domain.splits import split_named

_NUMBER = re.compile(r"[0-9]+")
_DATE = re.compile(r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]")
_SEPARATORS = re.compile(r"[\W_]+")
_VIEW = re.compile(
    r"(?<![a-z0-9])(?:t[12](?:w|c|ce|gd)?|flair|dwi|adc|swi|stir|pd|ap|pa|lat|lateral|frontal|oblique|[lr]?(?:cc|mlo)"
    r"|left|right|axial|sagittal|coronal|pre|post|before|after|baseline|follow[ _-]?up|native|arterial|venous|portal"
    r"|delayed|orig|original|raw|aug|augmented|flip|flipped|rot|rotated|crop|cropped|resized|processed|masks?"
    r"|slice|frame|view|phase|channel|echo)(?:[ _-]?[0-9]+)?(?![a-z0-9])"
)
_FEWEST_IDS = 8
_SHORTEST_ID = 3
_HIGHEST_FIRST_COUNT = 10

_Ids = list[tuple[int, str]]


class _Series(NamedTuple):
    """The files of one folder whose names differ only in their id."""

    folder: str
    before: str
    after: str


def shared_ids(places: Sequence[tuple[str, str]]) -> list[str | None]:
    """Returns a key for each (folder, stem) in lower case, or None. No key spans the folders of two splits.

    Classes each count their files from 1, so such numbers join only series that are named as views are.
    """
    series: dict[_Series, _Ids] = defaultdict(list)
    for at, (folder, name) in enumerate(places):
        before, own, after = _around_id(name)
        if not _DATE.fullmatch(own):
            series[_Series(folder, before, after)].append((at, own))
    numbers: dict[str, set[int]] = defaultdict(set)
    for each, images in series.items():
        numbers[each.before].update(int(own) for _, own in images if own.isdecimal())
    are_ids = {before: bool(found) and not _is_count(found) for before, found in numbers.items()}

    scopes: dict[str, dict[_Series, _Ids]] = defaultdict(dict)
    for each, images in series.items():
        if len(images) >= _FEWEST_IDS:
            scopes[_scope(each, are_ids[each.before], min(len(own) for _, own in images))][each] = images
    keys: list[str | None] = [None] * len(places)
    for scope, members in scopes.items():
        if len(members) > 1 and _are_views(views := _within_splits(members)):
            for at, own in chain.from_iterable(views):
                keys[at] = f"{scope}/{own}".lstrip("/")
    return keys


def _within_splits(series: dict[_Series, _Ids]) -> list[_Ids]:
    """An id that is in two splits stands for two patients, since each split may count its own."""
    split_of = {each: split_named([*each.folder.split("/"), each.before, each.after]) for each in series}
    placed = {(own, split) for each, images in series.items() if (split := split_of[each]) for _, own in images}
    splits = Counter(own for own, _ in placed)
    return [
        [(at, f"{split_of[each]}/{own}" if splits[own] > 1 else own) for at, own in images]
        for each, images in series.items()
    ]


def _are_views(series: list[_Ids]) -> bool:
    """Cameras' numbers coincide now and then, whereas most of a view's ids are in another view too.

    Where there are more series than ids, the ids are those of slices.
    """
    counts = Counter(own for _, own in chain.from_iterable(series))
    return max(counts.values()) <= len(counts) and any(
        2 * sum(counts[own] > 1 for _, own in images) >= len(images) for images in series
    )


def _around_id(name: str) -> tuple[str, str, str]:
    """Cuts a stem at its longest number, the last of equals. A stem without one is all id."""
    found = max(reversed(list(_NUMBER.finditer(name))), key=lambda number: len(number[0]), default=None)
    return (name[: found.start()], found[0], name[found.end() :]) if found else ("", name, "")


def _is_count(numbers: set[int]) -> bool:
    return min(numbers) <= _HIGHEST_FIRST_COUNT and max(numbers) < 2 * len(numbers)


def _scope(series: _Series, has_ids: bool, digits: int) -> str:
    """What two series must have in common for equal ids to mean one patient."""
    is_long = digits >= _SHORTEST_ID
    if has_ids and is_long:
        return ""
    after = "" if is_long else series.after
    return _SEPARATORS.sub(" ", _VIEW.sub("", f"{series.folder}/{series.before}/{after}")).strip()
