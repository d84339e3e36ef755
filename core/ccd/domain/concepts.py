"""Concepts, and finding one from a few typed letters."""

import heapq
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ccd.base.errors import UserError

MOST_CONCEPTS = 60_000
_CUI = re.compile(r"C[0-9]+")


@dataclass(frozen=True, slots=True)
class Concept:
    """`code` is any string, as label files spell it. `name` is what people read, if known.

    A code may look like a CUI and be local, so only one that `is_umls` is ever passed on as such.
    """

    code: str
    name: str = ""
    synonyms: tuple[str, ...] = ()
    definition: str = ""
    is_umls: bool = False
    merged_into: int | None = None

    @property
    def title(self) -> str:
        return self.name or self.code


def check_concept_count(count: int) -> None:
    if count > MOST_CONCEPTS:
        raise UserError(f"{count:,} concepts are past the limit of {MOST_CONCEPTS:,}. Check which column holds them.")


def is_cui(code: str) -> bool:
    return _CUI.fullmatch(code) is not None


def concept_key(code: str) -> str:
    """Codes with the same key are one concept. The organisers compare in upper case too."""
    return " ".join(unicodedata.normalize("NFC", code).split()).upper()


def concepts_by_spelling(concepts: Sequence[Concept]) -> dict[str, int]:
    """By the key of each code, and of each name that only one concept has."""
    names = Counter(concept_key(concept.name) for concept in concepts)
    by_name = {concept_key(c.name): at for at, c in enumerate(concepts) if c.name and names[concept_key(c.name)] == 1}
    spellings = by_name | {concept_key(concept.code): at for at, concept in enumerate(concepts)}
    return {key: at if (target := concepts[at].merged_into) is None else target for key, at in spellings.items()}


def find_concept(concepts: Sequence[Concept], text: str) -> int:
    if (concept := concepts_by_spelling(concepts).get(concept_key(text))) is None:
        raise UserError(f'The project has no concept "{text}", or several of that name. Give its code.')
    return concept


def clean_code(text: str) -> str:
    code = " ".join(text.split())
    return code.upper() if is_cui(code.upper()) else code


def _searchable(text: str) -> str:
    if text.isascii():
        return " ".join(text.lower().split())
    letters = unicodedata.normalize("NFKD", text.casefold())
    return " ".join("".join(letter for letter in letters if not unicodedata.combining(letter)).split())


class ConceptSearch:
    """Type-ahead over names, codes and synonyms, blind to case and accents."""

    def __init__(self, concepts: Sequence[Concept], frequencies: Sequence[int]) -> None:
        self._entries = {
            at: [_searchable(text) for text in (concept.title, concept.code, *concept.synonyms)]
            for at, concept in enumerate(concepts)
            if concept.merged_into is None
        }
        self._frequencies = frequencies
        self._matches: dict[str, list[tuple[bool, bool, int]]] = {}

    def find(self, typed: str, most: int = 12, scores: Mapping[int, float] | None = None) -> list[int]:
        """Concepts that hold every typed word: exact matches, then word starts; likely ones, then common ones."""
        query, likely = _searchable(typed), scores or {}
        if query not in self._matches:
            self._matches[query] = list(self._match(query))
        ranked = (
            (is_inexact, is_inside, -likely.get(at, 0), -self._frequencies[at], len(self._entries[at][0]), at)
            for is_inexact, is_inside, at in self._matches[query]
        )
        return [entry[-1] for entry in heapq.nsmallest(most, ranked)]

    def _match(self, query: str) -> Iterator[tuple[bool, bool, int]]:
        words = query.split()
        for at, spellings in self._entries.items():
            text = " " + " ".join(spellings)
            if all(word in text for word in words):
                yield query not in spellings, not all(f" {word}" in text for word in words), at
