"""Confirmed concepts as DICOM Structured Reports (TID 1500), one for each image, to go back to the archive.

Unlike every other export, a report carries its image's patient and study, or the archive could not file it.
"""

import hashlib
import uuid
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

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
from ccd.imaging.dicom import read_header
from ccd.imaging.loading import file_digest
from ccd.storage.project import Project

LOCAL_SCHEME = "99CCD"
_MOST_MEANING = 64
# A report must have these, if only empty. Anonymisers remove them, or leave values that the standard does not allow.
_COPIED = ("PatientID", "PatientName", "StudyID", "AccessionNumber")
_CHECKED = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM, "PatientSex": PatientSexValues}


def write_reports(project: Project, folder: Path, images: np.ndarray, progress: Progress) -> tuple[int, list[str]]:
    """For the mask `images`. Returns how many were written, and notes on what was left out."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not an empty folder. Choose a new one for the reports.")
    findings: dict[int, list[tuple[Concept, str, str]]] = defaultdict(list)
    left_out: dict[str, list[str]] = defaultdict(list)
    stale, aliases, digests = project.changed_since_review(), project.aliases(), project.digests()
    for image, concept, state, source, reader, time, *_ in project.decisions.provenance():
        if images[image] and concept >= 0 and state == State.PRESENT and source in ("decision", "bulk"):
            findings[image].append((project.concepts[concept], reader, time))
    progress.begin("Writing reports", len(findings))
    with staged_folder(folder) as staging:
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
                left_out[reason].append(project.images.ids[image])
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


def _write(header: Dataset, found: list[tuple[Concept, str, str]], target: Path) -> str:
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
    source = sr.SourceImageForMeasurementGroup(header.SOPClassUID, header.SOPInstanceUID)
    groups = [
        sr.MeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(_uid(header.SOPInstanceUID, concept.code), concept.title),
            finding_type=_code(concept),
            source_images=[source],
        )
        for concept, _, _ in found
    ]
    readers = [name.replace("\\", "/").replace("=", " ")[:60] for name in sorted({reader for _, reader, _ in found})]
    observers = [
        sr.ObserverContext(codes.DCM.Person, sr.PersonObserverIdentifyingAttributes(f"{name}^")) for name in readers
    ]
    context = sr.ObservationContext(observers[0])
    context.extend(item for observer in observers[1:] for item in observer)
    said = header.SOPInstanceUID, [(_code(concept).value, concept.title, *rest) for concept, *rest in found]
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
