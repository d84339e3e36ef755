"""Telling patients from paths: by a user's pattern, or else by the folders and name stems that repeat."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ccd.base.errors import UserError
from ccd.domain.concepts import is_cui
from ccd.domain.image_ids import without_suffix
from ccd.domain.privacy import IdentifyingError
from ccd.domain.shared_ids import shared_ids
from ccd.domain.splits import split_named

AUTOMATIC, BY_FOLDER, NOT_BY_PATH = "auto", "folder", "none"
_PLACEHOLDER = "{patient}"

_PATIENT = re.compile(
    r"(?<![a-z0-9])(patient|subject|subj|participant|person|case|sub|pat|pt)[ _-]?(?:id[ _-]?)?([0-9]+)"
)
_SHORT_PATIENT_FOLDER = re.compile(r"(p)[ _-]?([0-9]+)")
_PART_OF_PATIENT = re.compile(r"(?:study|exam|series|visit|scan|session|ses|se|st)[ _-]?[0-9]+(?![0-9a-z])")
_NOT_A_PATIENT = re.compile(
    r"(?:.*[ _-])?(?:class|label|category|grade|stage|level|type|score|birads|fold|split|shard|chunk|batch|part|set"
    r"|disk|disc|site|cent(?:er|re)|hospital|scanner|images|imgs|files|data|archive|version|v|slice|frame|view|aug)"
    r"[ _-]?[0-9]+"
    r"|(?:[a-z _-]*[ _-])?(?:19|20)[0-9]{2}[ _.-]?(?:0[1-9]|1[0-2])(?:[ _.-]?[0-3][0-9])?(?:[ _t-]?[0-9]{6})?"  # dates
    r"|[a-z _-]*[0-9]+(?:x[0-9]*|px|mm|dpi)"  # sizes
    r"|[0-9]+[_-][0-9]+(?:00|99)"  # ranges
)
_LONG_ID = re.compile(r"[0-9]{3}|[0-9a-f]{8}|[0-9][0-9a-f]{5}|(?=\w{4})[a-z][0-9]+[a-z]+[0-9]")
_YEAR_OR_ROUND = re.compile(r"[^0-9]*(?:(?:19|20)[0-9]{2}|[0-9]+000)[^0-9]*")
_DIGITS = re.compile(r"[0-9]+")
_NUMBERED_WORD = re.compile(r"[0-9][^ _-]*")
_LEADING_WORDS = re.compile(r"([^0-9]*[^0-9 _-])[ _-]")
_HEX_BYTE = re.compile(r"[0-9a-f]{2}")
_UID = re.compile(r"[0-9]+(?:\.[0-9]+){2,}")

# The less that a name looks like an id, the more such names there must be: classes and shards are few and large.
_FEWEST_LONG_IDS, _FEWEST_NUMBERED, _FEWEST_NUMBERS, _FEWEST_WORDS = 3, 8, 11, 20
_MOST_IMAGES_WITH_ID, _MOST_IMAGES_WITHOUT_ID = 2000, 30
_LEAST_REPEATED_SHARE = 0.1


@dataclass(frozen=True)
class PathGroups:
    """Keys for each path. `named` ones say that they are a patient's; `inferred` ones only repeat as a patient's do."""

    named: list[str | None]
    inferred: list[str | None]

    def keys(self) -> list[str | None]:
        return [named or inferred for named, inferred in zip(self.named, self.inferred, strict=True)]


def groups_from_paths(paths: Sequence[str], group_by: str = AUTOMATIC) -> PathGroups:
    """`group_by` is auto, folder, none, or a pattern. The order of the paths does not matter."""
    nothing: list[str | None] = [None] * len(paths)
    if group_by == AUTOMATIC:
        return _infer(paths)
    if group_by == NOT_BY_PATH:
        return PathGroups(nothing, nothing)
    if group_by == BY_FOLDER:
        return PathGroups([path.rpartition("/")[0] or None for path in paths], nothing)
    pattern = _compile(group_by)

    def key_of(path: str) -> str | None:
        found = ("/" not in group_by and pattern.search(path.rpartition("/")[2])) or pattern.search(path)
        parts = found and ([found["patient"]] if "patient" in pattern.groupindex else found.groups() or [found[0]])
        return "/".join(filter(None, parts or ())) or None

    return PathGroups(list(map(key_of, paths)), nothing)


def check_pattern(paths: Sequence[str], group_by: str) -> None:
    if group_by not in (AUTOMATIC, NOT_BY_PATH) and not any(groups_from_paths(paths, group_by).named):
        cause = "That way of grouping finds a patient in no path"
        remedy = f"Give a pattern such as {_PLACEHOLDER}_*."
        raise IdentifyingError(f"{cause}, such as {paths[0]}. {remedy}", f"{cause}. {remedy}")


def _compile(pattern: str) -> re.Pattern[str]:
    if _PLACEHOLDER in pattern:
        wildcards = re.escape(pattern).replace(r"\*", "[^/]*")
        pattern = "^" + wildcards.replace(re.escape(_PLACEHOLDER), "([^/]+?)") + r"(?:/|(?:\.\w+)?$)"
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UserError(
            f"The pattern is no regular expression ({error}). Correct it, or use {_PLACEHOLDER}_*."
        ) from None


def _infer(paths: Sequence[str]) -> PathGroups:
    places = [(folder, without_suffix(name)) for folder, _, name in (path.lower().rpartition("/") for path in paths)]
    stems_in = defaultdict(list)
    for folder, name in places:
        stems_in[folder].append(name)
    named_folders = {folder: _patient_folder(folder) for folder in stems_in}
    by_folder = _repeated_folders({folder: stems for folder, stems in stems_in.items() if not named_folders[folder]})
    named = [named_folders[folder] or _patient_in(name) for folder, name in places]
    # Within a patient's folder, scanners give everyone's files the same names.
    by_stem = _repeated_stems(
        {name for (folder, name), key in zip(places, named, strict=True) if not key and folder not in by_folder}
    )
    inferred = [
        _patient_in(name) if named_folders[folder] else by_folder.get(folder) or by_stem.get(name)
        for folder, name in places
    ]
    rest = [at for at, keys in enumerate(zip(named, inferred, strict=True)) if not any(keys)]
    for at, key in zip(rest, shared_ids([places[at] for at in rest]), strict=True):
        inferred[at] = key
    return PathGroups(named, inferred)


def _patient_in(name: str) -> str | None:
    found = _PATIENT.search(name)
    return found and f"{found[1]}{int(found[2])}"


def _patient_folder(folder: str) -> str | None:
    # The deepest wins: archives shard `p10/p10000032/`.
    for name in reversed(folder.split("/")):
        if key := _patient_in(name) or (_SHORT_PATIENT_FOLDER.fullmatch(name) and name):
            return key
    return None


def _repeated_folders(stems_in: dict[str, list[str]]) -> dict[str, str]:
    """Returns the key of each folder that is a patient's, or lies in one. The shallowest such folder counts."""
    keys: dict[str, str] = {}
    rest, depth = {folder: folder.split("/") for folder in stems_in if folder}, 0
    while rest:
        stems: dict[str, list[str]] = defaultdict(list)
        children, splits = defaultdict(set), defaultdict(set)
        for folder, parts in rest.items():
            stems[parts[depth]] += stems_in[folder]
            children[parts[depth]].update(parts[depth + 1 : depth + 2] or stems_in[folder])
            splits[parts[depth]].add(split_named(parts[:depth]))
        sizes = {name: len(stems[name]) for name in stems if not _is_shard(name, children[name])}
        if all(map(_HEX_BYTE.fullmatch, stems)) and not all(name[1].isdigit() for name in stems):
            sizes = {}
        patients = {name for name in sizes if _PART_OF_PATIENT.match(name)}
        for kind, family in _families(sizes).items():
            # Each class has a folder in each split.
            recurs = sum(len(splits[name]) > 1 for name in family) * 2 > len(family)
            names = [each for name in family for each in stems[name]]
            is_renumbered = len(set(names)) * 2 <= len(names)
            if _are_patients(kind, family, is_renumbered) and not (recurs and kind in ("words", "#")):
                patients.update(family)
        for folder, parts in rest.items():
            if (name := parts[depth]) in patients:
                keys[folder] = "/".join(parts[: depth + 1]) if _PART_OF_PATIENT.match(name) else name
        depth += 1
        rest = {folder: parts for folder, parts in rest.items() if folder not in keys and len(parts) > depth}
    return keys


def _is_shard(name: str, children: set[str]) -> bool:
    """True of `ab/` that holds `ab12`, and of `07/` that holds `1207`."""

    def continues(child: str) -> bool:
        return (child.startswith(name) and child[len(name) :][:1].isalnum()) or (
            name.isdigit() and child.endswith(name) and child[: -len(name)][-1:].isdigit()
        )

    return len(name) <= 3 and all(map(continues, children))


def _repeated_stems(stems: set[str]) -> dict[str, str]:
    """Returns the key of each stem that begins as others do. The shortest start that tells patients apart counts."""
    keys: dict[str, str] = {}
    starts = {name: _starts(name) for name in stems if not _UID.fullmatch(name)}
    for depth in range(max(map(len, starts.values()), default=0)):
        members = defaultdict(list)
        for name, own in starts.items():
            if name not in keys and len(own) > depth:
                members[own[depth]].append(name)
        if all(len(names) == 1 for names in members.values()):
            continue
        for kind, family in _families({start: len(names) for start, names in members.items()}).items():
            # As in `12_left` and `12_right`, where no count follows that a class's images could have.
            are_views = kind != "words" and not any(
                _DIGITS.search(name, len(start)) for start in family for name in members[start]
            )
            if _are_patients("id" if are_views else kind, family, is_renumbered=kind != "#"):
                keys |= {name: start for start in family for name in members[start]}
    return keys


def _starts(name: str) -> list[str]:
    """`smith_012_b3` gives smith, smith_012 and smith_012_b3."""
    ends = [word.end() for word in _NUMBERED_WORD.finditer(name)]
    words = _LEADING_WORDS.match(name)
    return [words[1] if words else "", *(name[:end] for end in ends)]


def _families(sizes: dict[str, int]) -> dict[str, dict[str, int]]:
    """Sorts names by kind: "id", "words", or the shape of a short numbered name, such as "a#" or "#"."""
    families: dict[str, dict[str, int]] = defaultdict(dict)
    for name, size in sizes.items():
        if not name or _NOT_A_PATIENT.fullmatch(name) or (len(name) == 8 and is_cui(name.upper())):
            continue
        shape = _DIGITS.sub("#", name)
        is_id = _LONG_ID.search(name) and (shape != "#" or len(name) > 3)
        families["id" if is_id else shape if shape != name else "words"][name] = size
    return families


def _are_patients(kind: str, sizes: dict[str, int], is_renumbered: bool) -> bool:
    """`is_renumbered` says that each holds files of the same names, as volumes do and shards do not."""
    fewest = {"id": _FEWEST_LONG_IDS, "#": _FEWEST_NUMBERS, "words": _FEWEST_WORDS}.get(kind, _FEWEST_NUMBERED)
    counts_folders = kind == "#" or all(name.isdecimal() and int(name) <= len(sizes) for name in sizes)
    is_doubtful = kind == "words" or (counts_folders and not is_renumbered)
    return (
        len(sizes) >= fewest
        and median(sizes.values()) <= (_MOST_IMAGES_WITHOUT_ID if is_doubtful else _MOST_IMAGES_WITH_ID)
        and sum(size for size in sizes.values() if size > 1) >= _LEAST_REPEATED_SHARE * sum(sizes.values())
        and not all(map(_YEAR_OR_ROUND.fullmatch, sizes))
    )
