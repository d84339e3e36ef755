"""Changing a project's concepts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ccd.base.progress import Progress
from ccd.domain.concepts import concept_key, is_cui
from ccd.formats.umls import find_terms, read_umls
from ccd.services.requests.review import LoadedConcepts
from ccd.storage.backups import backed_up
from ccd.storage.project import Project
from ccd.storage.transactions import transaction

EVERY_CONCEPT = "*"


def load_umls(project: Project, path: Path, wanted: Sequence[str], progress: Progress) -> LoadedConcepts:
    """Describes the project's CUIs, and adds those `wanted` by CUI or exact term. A name that it has stays."""
    keys = set(map(concept_key, wanted)) - {""}
    terms, codes = {key for key in keys if not is_cui(key)} - {EVERY_CONCEPT}, set(filter(is_cui, keys))
    by_term = find_terms(path, terms, progress) if terms else set()
    codes |= {code for _, code in by_term} | {concept.code for concept in project.concepts if is_cui(concept.code)}
    found, before = read_umls(path, None if EVERY_CONCEPT in keys else codes, progress), len(project.concepts)
    with backed_up(project.folder), transaction(project.database):
        for at, new in zip(project.add_concepts(found).tolist(), found, strict=True):
            old = project.concepts[at]
            synonyms = tuple(text for text in (*old.synonyms, new.name, *new.synonyms) if text != old.name)
            project.vocabulary.edit(at, replace(old, synonyms=synonyms, is_umls=old.code == new.code or old.is_umls))
    project.reload_concepts()
    lacking = sorted(keys - {EVERY_CONCEPT} - {text for text, _ in by_term} - {concept.code for concept in found})
    return LoadedConcepts(len(found), len(project.concepts) - before, lacking)
