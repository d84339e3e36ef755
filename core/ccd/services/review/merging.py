"""Exchanging decisions with another copy of a project."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.domain.concepts import Concept
from ccd.domain.opinions import WHOLE_IMAGE
from ccd.formats.decision_files import LoggedImage, read_decision_file
from ccd.services.importing.writing import settle_splits
from ccd.services.requests.review import Merged
from ccd.storage.backups import backed_up
from ccd.storage.database import is_project
from ccd.storage.exchange import add_edits, read_log
from ccd.storage.project import Project
from ccd.storage.transactions import transaction


def write_decisions(project: Project, target: Path) -> int:
    """Returns the number of images that the file has decisions on."""
    log = read_log(project)
    if not log.edits:
        raise UserError("No image has been reviewed yet, so there is nothing to export.")
    with staged_file(target) as staging:
        staging.write_text(log.model_dump_json(), "utf-8")
    return len(log.images)


def merge_decisions(project: Project, path: Path) -> Merged:
    """From a file, or from another copy's folder. Merging the same again changes nothing."""
    if is_project(path):
        with Project(path) as other:
            log = read_log(other)
    else:
        log = read_decision_file(path)
    images = _match_images(project, log.images)
    if log.images and not images:
        raise UserError(
            f"No image of {path} is in this project, so nothing was merged. Check that it is the right one."
        )
    with backed_up(project.folder), transaction(project.database):
        known = project.vocabulary.keys()
        spelt = [
            Concept(next((key for key in keys if key in known), code), name)
            for code, name, keys in log.concepts.values()
        ]
        concepts = dict(zip(log.concepts, project.vocabulary.add(spelt), strict=True)) | {WHOLE_IMAGE: WHOLE_IMAGE}
        added = add_edits(project, log.edits, images, concepts)
        settle_splits(project)
    unknown, disputed = len(log.images) - len(images), len(project.decisions.disputed())
    return Merged(added.count, len(added.images), unknown, disputed, sorted(added.same_name))


def _match_images(project: Project, theirs: Mapping[int, LoggedImage]) -> dict[int, int]:
    """Our id for each of theirs that we have. An alias alone is not enough: the content must be the same too."""
    by_alias, files = {alias: at for at, alias in enumerate(project.aliases())}, project.file_states()
    counts = Counter(file.digest for file in files)
    by_digest = {file.digest: at for at, file in enumerate(files) if file.digest and counts[file.digest] == 1}

    def match(image: LoggedImage) -> int | None:
        if (at := by_alias.get(image.alias)) is not None:
            # An edited header changes the digest and leaves the picture as it was.
            is_same_picture = image.fingerprint and bytes.fromhex(image.fingerprint) == files[at].fingerprint
            if files[at].digest == image.digest or is_same_picture:
                return at
        return by_digest.get(image.digest or "")

    return {number: at for number, image in theirs.items() if (at := match(image)) is not None}
