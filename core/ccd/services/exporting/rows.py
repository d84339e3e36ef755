"""Which images an export has, in what order, and under which ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from ccd.base.errors import UserError
from ccd.base.text import counted, examples
from ccd.domain.image_ids import ImageIndex, stem, unique_ids
from ccd.domain.privacy import IdentifyingError
from ccd.domain.splits import Split
from ccd.formats.challenge import read_ids
from ccd.storage.project import Project


class Rows(NamedTuple):
    images: np.ndarray
    ids: list[str]


def exported_in(project: Project, split: Split | None) -> np.ndarray:
    """Returns the mask of the split's images, without those whose file now holds another picture."""
    return project.images.in_split(split) & ~project.images.displaced


def images_of(project: Project, split: Split | None) -> np.ndarray:
    if not len(images := np.flatnonzero(exported_in(project, split))):
        raise UserError(f"The project has no {split} split. Choose another, or all.")
    return images


def table_rows(project: Project, split: Split | None, names: Sequence[str]) -> Rows:
    """In the project's order. `names` has the id of every image of the project."""
    images = images_of(project, split)
    return Rows(images, [names[image] for image in images.tolist()])


def submission_rows(project: Project, split: Split | None, names: Sequence[str], needs_stems: bool) -> Rows:
    """In the organisers' order if the project knows it. Ids are as short as tells this split's images apart."""
    images, table = images_of(project, split).tolist(), project.images
    paths = [table.paths[image] if names[image] == table.ids[image] else names[image] for image in images]
    ids = dict(zip(images, unique_ids(paths), strict=True))
    if needs_stems and (alike := [path for path, name in zip(paths, ids.values(), strict=True) if name != stem(path)]):
        raise UserError(f"A submission cannot tell {examples(alike)} apart. Use the format csv, which writes paths.")
    listed = project.listed_order() if split else {}
    images = sorted(natsorted(images, key=ids.__getitem__), key=lambda image: listed.get(image, len(table)))
    return Rows(np.array(images), [ids[image] for image in images])


def listed_rows(project: Project, split: Split | None, id_file: Path, identify: bool) -> Rows:
    """The images of an id file, in its order and spelling. Those with pseudonyms keep them, unless `identify`."""
    candidates, names = np.flatnonzero(exported_in(project, split)), project.exported_ids(identify)
    index = ImageIndex(*([each[image] for image in candidates] for each in (project.images.paths, project.aliases())))
    ids = read_ids(id_file)
    found = [index.find(image_id) for image_id in ids]
    if lacking := [image_id for image_id, images in zip(ids, found, strict=True) if len(images) != 1]:
        where = f"the {split} split" if split else "the project"
        message = f"The id file lists {{}}, for which {where} has no image, or several."
        raise IdentifyingError(message.format(examples(lacking)), message.format(counted(len(lacking), "id")))
    images = candidates[[each[0] for each in found]]
    spellings = (image_id if "/" in image_id else stem(image_id) for image_id in ids)
    pairs = zip(images.tolist(), spellings, strict=True)
    return Rows(
        images, [given if names[image] == project.images.ids[image] else names[image] for image, given in pairs]
    )
