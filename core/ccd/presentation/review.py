"""Sentences and tables about readers' work."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ccd.base.text import counted, examples
from ccd.domain.concepts import Concept

if TYPE_CHECKING:
    from ccd.analysis.agreement import Agreement
    from ccd.services.requests.review import ImportedMarks, LoadedConcepts, Merged
    from ccd.services.review.bulk import Acceptance

AGREEMENT_HEADINGS = ["Concept", "Readers", "Images", "Both", "First only", "Second only", "Kappa"]


def agreement_cells(agreement: "Agreement", concepts: Sequence[Concept]) -> list[str]:
    counts = (f"{n:,}" for n in (agreement.images, agreement.both, agreement.only_first, agreement.only_second))
    kappa = "" if math.isnan(agreement.kappa) else f"{agreement.kappa:.2f}"
    return [concepts[agreement.concept].title, " and ".join(agreement.readers), *counts, kappa]


def merge_text(merged: "Merged") -> str:
    lines = [f"Merged {counted(merged.edits, 'new or changed edit')} on {counted(merged.images, 'image')}."]
    if merged.disputed_images:
        lines.append(f"Readers differ on {counted(merged.disputed_images, 'image')}.")
    if merged.unknown_images:
        lacking = counted(merged.unknown_images, "image")
        lines.append(f"This project lacks {lacking} of the file: add them, and merge again.")
    if merged.same_name:
        lines.append(f"Both copies have decisions by {merged.same_name[0]} on one image, so the later ones stand.")
    return " ".join(lines)


def marks_text(done: "ImportedMarks") -> str:
    lines = [f"Imported {counted(done.marks, 'mark')} on {counted(done.images, 'image')}."]
    if done.added < done.marks:
        lines.append(f"The project had {done.marks - done.added:,} of them already.")
    if done.unmatched:
        lines.append(f"Left out {counted(done.unmatched, 'row')} with no readable image.")
    if done.disputed_images:
        lines.append(
            f"A reader has decided otherwise on {counted(done.disputed_images, 'image')}: settle those in Review."
        )
    return " ".join(lines)


def umls_text(loaded: "LoadedConcepts") -> str:
    text = f"Found {counted(loaded.found, 'concept')} in UMLS, {loaded.added:,} of them new."
    return text + (f" Not found: {examples(loaded.lacking)}." if loaded.lacking else "")


def acceptance_question(acceptance: "Acceptance") -> str:
    rest, most = len(acceptance.rest), acceptance.most_wrong
    return (
        f"{acceptance.errors} of the {acceptance.checked} checked were wrong or unsure. With 95% confidence, at most"
        f" {most:,} of the other {rest:,} are: an error rate of {most / rest:.1%} or less.\n\n"
        "They will be recorded as accepted unseen, and left out of DICOM reports."
    )
