"""Confirmed concepts as DICOM Structured Reports (TID 1500), one for each image, to go back to the archive.

Unlike every other export, a report carries its image's patient and study, or the archive could not file it.
"""

import hashlib
import logging
import uuid
import warnings
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from highdicom import PatientSexValues, sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.valuerep import DA, TM

from ccd.base.errors import UserError
from ccd.base.files import staged_folder
from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.domain.concepts import Concept, concept_key
from ccd.domain.labels import State
from ccd.domain.marks import Mark
from ccd.imaging.dicom import read_header
from ccd.imaging.loading import file_digest
from ccd.storage.project import Project

LOCAL_SCHEME = "99CCD"
_MOST_MEANING = 64
# A report must have these, if only empty. Anonymisers remove them, or leave values that the standard does not allow.
_COPIED = ("PatientID", "PatientName", "StudyID", "AccessionNumber")
_CHECKED = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM, "PatientSex": PatientSexValues}


# highdicom's complaints quote the values, which may be a patient's.
logging.getLogger("highdicom").propagate = False
logging.getLogger("highdicom").addHandler(logging.NullHandler())


class _Finding(NamedTuple):
    concept: Concept
    reader: str
    time: str
    marks: dict[Mark, str]
    """Each with its reader."""


def write_reports(project: Project, folder: Path, images: np.ndarray, progress: Progress) -> tuple[int, list[str]]:
    """For the mask `images`. Returns how many were written, and notes on what was left out."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not an empty folder. Choose a new one for the reports.")
    findings: dict[int, list[_Finding]] = defaultdict(list)
    left_out: dict[str, list[str]] = defaultdict(list)
    stale, aliases, digests = project.changed_since_review(), project.aliases(), project.digests()
    marks, authors, names = (
        project.decisions.marks(),
        project.decisions.mark_authors(),
        project.exported_ids(identify=False),
    )
    for image, concept, state, source, reader, time, *_ in project.decisions.provenance():
        if images[image] and concept >= 0 and state == State.PRESENT and source in ("decision", "bulk"):
            own = {mark: authors[image, mark] for mark in marks.get((image, concept), ())}
            findings[image].append(_Finding(project.concepts[concept], reader, time, own))
    progress.begin("Writing reports", len(findings))
    with staged_folder(folder) as staging, warnings.catch_warnings(action="ignore"):
        for image, found in findings.items():
            path = project.image_path(image)
            if not project.images.is_dicom[image]:
                reason = "not DICOM"
            elif image in stale or not path.is_file() or file_digest(path) != digests[image]:
                reason = "changed or gone since review"
            else:
                try:
                    reason = _write(read_header(path), found, staging / f"{aliases[image]}.dcm")
                except (ValueError, TypeError):  # the library's words may quote a patient's data
                    reason = "its header breaks the standard"
                    (staging / f"{aliases[image]}.dcm").unlink(missing_ok=True)
            if reason:
                left_out[reason].append(names[image])
            progress.advance()
        notes = [
            f"Left out {counted(len(names), 'image')} ({why}): {examples(names)}." for why, names in left_out.items()
        ]
        if not (count := len(findings) - sum(map(len, left_out.values()))):
            raise UserError(" ".join(["No DICOM image has a concept that a reader saw and confirmed.", *notes]))
    return count, notes


def _uid(*parts: object) -> str:
    """The same findings get the same UID, so an archive that is sent them twice keeps them once."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).int}"


def _code(concept: Concept) -> sr.CodedConcept:
    meaning = concept.title.replace("\\", "/")[:_MOST_MEANING]
    if concept.is_umls:
        return sr.CodedConcept(concept.code, "UMLS", meaning)
    is_plain = (
        concept.code.isascii() and "\\" not in concept.code and ":" not in concept.code and len(concept.code) <= 16
    )
    value = concept.code if is_plain else hashlib.sha256(concept_key(concept.code).encode()).hexdigest()[:16]
    return sr.CodedConcept(value, LOCAL_SCHEME, meaning)


def _write(header: Dataset, found: list[_Finding], target: Path) -> str:
    """Returns why it could not, or nothing."""
    if not all(
        header.get(keyword) for keyword in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
    ):
        return "it lacks the UIDs to refer to it by"
    for keyword in _COPIED:
        header.setdefault(keyword, None)
    for keyword, parse in _CHECKED.items():
        try:
            parse(header.get(keyword) or "missing")
        except (ValueError, TypeError):
            setattr(header, keyword, None)
    groups = [group for finding in found for group in _measurement_groups(header, finding)]
    names = {name for finding in found for name in (finding.reader, *finding.marks.values())}
    readers = [name.replace("\\", "/").replace("=", " ")[:60] for name in sorted(names)]
    observers = [
        sr.ObserverContext(codes.DCM.Person, sr.PersonObserverIdentifyingAttributes(f"{name}^")) for name in readers
    ]
    context = sr.ObservationContext(observers[0])
    context.extend(item for observer in observers[1:] for item in observer)
    said = header.SOPInstanceUID, [(_code(f.concept).value, f.concept.title, f.reader, f.time, *f.marks) for f in found]
    report = sr.ComprehensiveSR(
        evidence=[header],
        content=sr.MeasurementReport(context, sr.CodedConcept("363679005", "SCT", "Imaging procedure"), groups),
        series_instance_uid=_uid("series", header.StudyInstanceUID),
        series_number=9900,
        sop_instance_uid=_uid(*said),
        instance_number=1,
        manufacturer="CCD",
        software_versions=version("ccd"),
        series_description="CCD concepts. For research only",
        specific_character_set="ISO_IR 192",
        is_complete=False,
    )
    report.save_as(target)
    return ""


def _measurement_groups(header: Dataset, finding: _Finding) -> list[Any]:
    """One for each mark, with its image region; or, with no marks, one for the image as a whole."""
    concept, image = finding.concept, (header.SOPClassUID, header.SOPInstanceUID)
    if not finding.marks:
        tracking = sr.TrackingIdentifier(_uid(header.SOPInstanceUID, concept.code), concept.title)
        source = sr.SourceImageForMeasurementGroup(*image)
        return [sr.MeasurementsAndQualitativeEvaluations(tracking, finding_type=_code(concept), source_images=[source])]
    return [
        sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(
                _uid(header.SOPInstanceUID, concept.code, mark), f"{concept.title} {number}, by {reader}"
            ),
            referenced_region=_region(header, mark),
            finding_type=_code(concept),
        )
        for number, (mark, reader) in enumerate(finding.marks.items(), 1)
    ]


def _region(header: Dataset, mark: Mark) -> sr.ImageRegion:
    """In the file's own columns and rows, which differ from the shown ones where pixels are not square."""
    left, top, right, bottom = np.array(mark.shares) * ((header.Columns, header.Rows) * 2)
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    frames = [mark.frame + 1] if int(header.get("NumberOfFrames") or 1) > 1 else None
    source = sr.SourceImageForRegion(header.SOPClassUID, header.SOPInstanceUID, frames)
    kind, points = ("POINT", corners[:1]) if mark.is_point else ("POLYLINE", corners)
    return sr.ImageRegion(kind, np.array(points), source)
