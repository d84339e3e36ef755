"""Which images an export has, in what order, and under which ids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from ccd.base.errors import UserError
from ccd.base.text import examples
from ccd.domain.image_ids import ImageIndex, stem, unique_ids
from ccd.domain.splits import Split
from ccd.storage.project import Project


class Rows(NamedTuple):
    images: np.ndarray
    ids: list[str]


def images_of(project: Project, split: Split | None) -> np.ndarray:
    if not len(images := np.flatnonzero(project.images.in_split(split))):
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


def listed_rows(project: Project, split: Split | None, ids: Sequence[str]) -> Rows:
    """The images of an id file, in its order and spelling."""
    candidates = np.flatnonzero(project.images.in_split(split))
    index = ImageIndex(*([names[image] for image in candidates] for names in (project.images.paths, project.aliases())))
    found = [index.find(image_id) for image_id in ids]
    if lacking := [image_id for image_id, images in zip(ids, found, strict=True) if len(images) != 1]:
        where = f"the {split} split" if split else "the project"
        raise UserError(f"The id file lists {examples(lacking)}, for which {where} has no image, or several.")
    return Rows(candidates[[images[0] for images in found]], [stem(i) if "/" not in i else i for i in ids])
