"""Names and synonyms from the user's own copy of UMLS's MRCONSO.RRF."""

from collections.abc import Iterator, Set
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.domain.concepts import Concept, check_concept_count, is_cui

_MOST_SYNONYMS = 20
_CUI, _LANGUAGE, _TERM_STATUS, _STRING_TYPE, _IS_PREFERRED, _STRING, _SUPPRESSED = 0, 1, 2, 4, 6, 14, 16
_BYTES_AT_ONCE = 4_000_000


def read_umls(path: Path, codes: Set[str] | None, progress: Progress) -> list[Concept]:
    """Of these CUIs, or of all. The file runs to gigabytes, so it is streamed. English names come first."""
    names: dict[str, list[tuple[tuple[bool, bool, bool], str]]] = {}
    for fields in _rows(path, codes, progress):
        preferred = [fields[at] for at in (_TERM_STATUS, _STRING_TYPE, _IS_PREFERRED)] == ["P", "PF", "Y"]
        rank = fields[_SUPPRESSED] not in ("N", ""), fields[_LANGUAGE] != "ENG", not preferred
        names.setdefault(fields[_CUI], []).append((rank, fields[_STRING]))
        check_concept_count(len(names))
    concepts = []
    for code, ranked in names.items():
        spellings: dict[str, str] = {}
        for rank, name in sorted(ranked, key=lambda entry: entry[0]):
            if not (spellings and rank[0]):
                spellings.setdefault(name.casefold(), name)
        name, *synonyms = spellings.values()
        concepts.append(Concept(code, name, tuple(synonyms[:_MOST_SYNONYMS]), is_umls=True))
    return concepts


def _rows(path: Path, codes: Set[str] | None, progress: Progress) -> Iterator[list[str]]:
    progress.begin("Reading UMLS", path.stat().st_size)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first = file.readline(100_000).split("|")
        if len(first) <= _SUPPRESSED or not is_cui(first[_CUI]):
            raise UserError(f"{path} is not an MRCONSO.RRF in UTF-8: its first line must be a CUI and 17 more fields.")
        file.seek(0)
        while lines := file.readlines(_BYTES_AT_ONCE):
            wanted = lines if codes is None else [line for line in lines if line[:8] in codes]
            yield from (fields for line in wanted if len(fields := line.split("|")) > _SUPPRESSED)
            progress.advance(sum(map(len, lines)))


def find_terms(path: Path, terms: Set[str], progress: Progress) -> set[tuple[str, str]]:
    """Returns (term, CUI) for each row whose name, in upper case, is one of the terms."""
    return {
        (text, fields[_CUI]) for fields in _rows(path, None, progress) if (text := fields[_STRING].upper()) in terms
    }
