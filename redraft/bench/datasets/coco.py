"""Object outlines from a directory with a COCO annotation file and its images."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from pydantic import FiniteFloat, TypeAdapter
from scipy import ndimage

from redraft.bench.datasets.claims import Half, read_claims
from redraft.errors import InputError
from redraft.imaging.masks import Mask


class CocoObject(NamedTuple):
    id: int
    image: str  # Relative to the directory.
    size_wh: tuple[int, int]
    noun: str
    supercategory: str
    area_fraction: float  # Of the image.
    polygons: list[list[FiniteFloat]]  # Each is x, y, x, y, and so on.
    license_id: int | None  # Of the image.

    def draw_mask(self) -> Mask:
        mask = Image.new("1", self.size_wh)
        for polygon in self.polygons:
            ImageDraw.Draw(mask).polygon(polygon, fill=1)
        return np.asarray(mask)


def read_coco_objects(directory: Path, half: Half) -> list[CocoObject]:
    """Read the objects of `half` from instances*.json. Crowd regions are skipped.

    The images of `tune` are those of the tuning claims in claims.jsonl.
    """
    paths = sorted(directory.glob("instances*.json"))
    if len(paths) != 1:
        raise InputError(f"Expected one instances*.json in {directory}, but found {len(paths)}.")
    try:
        dataset = json.loads(paths[0].read_bytes())
        images = {image["id"]: image for image in dataset["images"]}
        categories = {category["id"]: category for category in dataset["categories"]}
        objects = [
            CocoObject(
                annotation["id"],
                f"images/{image['file_name']}",
                (image["width"], image["height"]),
                category["name"],
                category["supercategory"],
                float(annotation["area"]) / (float(image["width"]) * float(image["height"])),
                annotation["segmentation"],
                image.get("license"),
            )
            for annotation in dataset["annotations"]
            if not int(annotation["iscrowd"])
            for image in [images[annotation["image_id"]]]
            for category in [categories[annotation["category_id"]]]
        ]
        objects = TypeAdapter(list[CocoObject]).validate_python(objects)
    except (OSError, ValueError, KeyError, TypeError, ZeroDivisionError) as error:
        raise InputError(f"Cannot read {paths[0]} as COCO annotations: {error!r}.") from error
    if half != "all":
        tune_images = {claim["image"] for claim in read_claims(directory, "tune")}
        objects = [each for each in objects if (each.image in tune_images) == (half == "tune")]
    return sorted(objects, key=lambda coco_object: (coco_object.image, coco_object.id))


def find_innermost_point(mask: Mask) -> tuple[int, int]:
    """Return the (x, y) of `mask` that is farthest from its outline and from the image border."""
    distances = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    y, x = np.unravel_index(distances.argmax(), mask.shape)
    return int(x), int(y)
