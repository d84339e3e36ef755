"""Concepts, and the work of several readers."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ccd.analysis.agreement import agreements
from ccd.base.text import counted
from ccd.cli.console import console_progress
from ccd.cli.options import AsJson, ProjectFolder, report
from ccd.domain.concepts import find_concept
from ccd.formats.reports import as_columns
from ccd.presentation.review import AGREEMENT_HEADINGS, agreement_cells, marks_text, merge_text, umls_text
from ccd.services.handlers.dispatch import execute
from ccd.services.requests.review import ImportMarks, LoadUmls, MergeConcepts, MergeDecisions
from ccd.storage.backups import back_up
from ccd.storage.project import Project


def merge(
    project: ProjectFolder,
    other: Annotated[Path, Argument(metavar="FILE", help="From export --format decisions; or another copy's folder.")],
    as_json: AsJson = False,
) -> None:
    """Merge another reader's decisions in, as often as you like."""
    with Project(project) as opened, console_progress() as progress:
        merged = execute(MergeDecisions(other), progress, opened)
    report(as_json, asdict(merged), merge_text(merged))


def import_marks(
    project: ProjectFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="ID,Concept,x,y and, for boxes, width,height; in pixels.")],
    reader: Annotated[str | None, Option(help="Who made the marks.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add points or boxes. Each also decides its concept present."""
    with Project(project) as opened, console_progress() as progress:
        done = execute(ImportMarks(file, reader), progress, opened)
    report(as_json, asdict(done), marks_text(done))


def agreement(project: ProjectFolder, as_json: AsJson = False) -> None:
    """Cohen's kappa for each concept and pair of readers."""
    with Project(project) as opened:
        found, disputed = agreements(opened), len(opened.decisions.disputed())
        rows = [agreement_cells(each, opened.concepts) for each in found]
    concepts = [
        asdict(each)
        | {"concept": opened.concepts[each.concept].code, "kappa": None if math.isnan(each.kappa) else each.kappa}
        for each in found
    ]
    table = (
        as_columns([AGREEMENT_HEADINGS, *rows]) if rows else "No two readers have decided the same image independently."
    )
    report(
        as_json, {"concepts": concepts, "disputed_images": disputed}, table, f"{counted(disputed, 'image')} to settle."
    )


def concepts(
    project: ProjectFolder,
    add: Annotated[list[str] | None, Option(help="Add this concept. With --umls: a CUI, an exact term, or *.")] = None,
    umls: Annotated[Path | None, Option(metavar="MRCONSO.RRF", help="Take names and synonyms from this file.")] = None,
    rename: Annotated[tuple[str, str] | None, Option(metavar="CONCEPT NAME")] = None,
    merge: Annotated[tuple[str, str] | None, Option(metavar="CONCEPT INTO", help="It cannot be undone.")] = None,
    as_json: AsJson = False,
) -> None:
    """List, add, rename or merge concepts, or load them from UMLS."""
    with Project(project) as opened, console_progress() as progress:
        if umls:
            progress.notice(umls_text(execute(LoadUmls(umls, add or []), progress, opened)))
        else:
            for text in add or ():
                opened.concept_called(text)
        if rename:
            at = find_concept(opened.concepts, rename[0])
            opened.vocabulary.edit(at, replace(opened.concepts[at], name=rename[1]))
        if merge:
            execute(MergeConcepts(*(find_concept(opened.concepts, text) for text in merge)), progress, opened)
        if add or rename:
            back_up(opened.folder)
        positives = opened.truth().present.sum(axis=0).tolist()
    listed = [(each, count) for each, count in zip(opened.concepts, positives, strict=True) if each.merged_into is None]
    table = as_columns([("Code", "Name", "Images"), *((each.code, each.name, f"{count:,}") for each, count in listed)])
    text = f"The project has {counted(len(listed), 'concept')}." if add or umls or rename or merge else table
    report(as_json, {"concepts": [asdict(each) | {"images": count} for each, count in listed]}, text)
