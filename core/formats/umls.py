"""Names and synonyms from the user's own copy of UMLS's MRCONSO.RRF."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from pathlib import Path

from core.concepts import Concept, concept_key, is_cui
from core.errors import UserError
from core.jobs.progress import Progress
from core.project.database import transaction
from core.project.store import Project
from core.project.vocabulary import check_concept_count
from core.text import counted, examples

EVERY_CONCEPT = "*"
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


def load_umls(project: Project, path: Path, wanted: Sequence[str], progress: Progress) -> str:
    """Describes the project's CUIs, and adds those `wanted` by CUI or exact term. A name that it has stays."""
    keys = set(map(concept_key, wanted)) - {""}
    terms, codes = {key for key in keys if not is_cui(key)} - {EVERY_CONCEPT}, set(filter(is_cui, keys))
    by_term = {
        (text, fields[_CUI])
        for fields in (_rows(path, None, progress) if terms else ())
        if (text := fields[_STRING].upper()) in terms
    }
    codes |= {code for _, code in by_term} | {concept.code for concept in project.concepts if is_cui(concept.code)}
    found, before = read_umls(path, None if EVERY_CONCEPT in keys else codes, progress), len(project.concepts)
    with transaction(project.database):
        for at, new in zip(project.add_concepts(found).tolist(), found, strict=True):
            old = project.concepts[at]
            synonyms = tuple(text for text in (*old.synonyms, new.name, *new.synonyms) if text != old.name)
            project.vocabulary.edit(at, replace(old, synonyms=synonyms, is_umls=old.code == new.code or old.is_umls))
    project.reload_concepts()
    lacking = sorted(keys - {EVERY_CONCEPT} - {text for text, _ in by_term} - {concept.code for concept in found})
    text = f"Found {counted(len(found), 'concept')} in UMLS, {len(project.concepts) - before:,} of them new."
    return text + (f" Not found: {examples(lacking)}." if lacking else "")
