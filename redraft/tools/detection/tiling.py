"""Tiles for long images and small objects, which a detector's fixed square input cannot resolve."""

from itertools import product
from math import ceil

import numpy as np

from redraft.scene.box import Box
from redraft.scene.layout import DETECTION_THRESHOLD
from redraft.tools.roles import Detection

MAX_TILES = 8
MIN_TILE_SIDE = 32  # Pixels.
MIN_LONG_ASPECT_RATIO = 2.5
LONG_TILE_ASPECT_RATIO = 1.5
OVERLAP_RATIO = 0.3  # Of a tile's side.
MIN_GRID_IMAGE_SIDE = 1500  # Pixels: about twice a detector's input.
GRID_TILE_RATIO = 0.6  # Of each side of the image, for 2 x 2 tiles.
MAX_SMALL_AREA_RATIO = 0.004  # Of the image: about two patches of OWL-ViT B/32.
EDGE_MARGIN_RATIO = 0.015  # Of a tile's side.
MIN_DUPLICATE_IOU = 0.4
MIN_FRAGMENT_RATIO = 0.7
# Each tile is another chance of a false positive, so its low scores are dropped.
MIN_TILE_SCORE = 0.25


def plan_tiles(
    size_wh: tuple[int, int], nouns: list[str], detections: list[Detection]
) -> list[Box]:
    """Return at most `MAX_TILES` overlapping tiles, given the `detections` of the whole image.

    A long image is always tiled. So is a large one where a noun has no box or a small one.
    """
    long_side, short_side = max(size_wh), min(size_wh)
    if short_side < MIN_TILE_SIDE:
        return []
    if long_side >= MIN_LONG_ASPECT_RATIO * short_side:
        stride_count = (long_side / (LONG_TILE_ASPECT_RATIO * short_side) - 1) / (1 - OVERLAP_RATIO)
        tile_count = min(ceil(stride_count) + 1, MAX_TILES)
        ratio = 1 / (1 + (tile_count - 1) * (1 - OVERLAP_RATIO))
        axes = [(ratio, tile_count) if side == long_side else (1.0, 1) for side in size_wh]
    elif long_side >= MIN_GRID_IMAGE_SIDE and _may_have_small_objects(size_wh, nouns, detections):
        axes = [(GRID_TILE_RATIO, 2)] * 2
    else:
        return []
    columns, rows = (
        [
            (round(start * side), round((start + ratio) * side))
            for start in np.linspace(0, 1 - ratio, count)
        ]
        for side, (ratio, count) in zip(size_wh, axes, strict=True)
    )
    return [
        Box.of(left, top, right, bottom) for (top, bottom), (left, right) in product(rows, columns)
    ]


def _may_have_small_objects(
    size_wh: tuple[int, int], nouns: list[str], detections: list[Detection]
) -> bool:
    confident = [d for d in detections if d.noun in nouns and d.score >= DETECTION_THRESHOLD]
    max_small_area = MAX_SMALL_AREA_RATIO * size_wh[0] * size_wh[1]
    return {d.noun for d in confident} != set(nouns) or any(
        d.box.area < max_small_area for d in confident
    )


def merge_tiles(
    detections: list[Detection], tiles: dict[Box, list[Detection]], image_bounds: Box
) -> list[Detection]:
    """Merge the whole image's `detections` with those of each tile. All boxes are in image pixels.

    The best box of each object is kept. A box that a tile's edge truncates has the lowest priority,
    since it may be a part of an object that another pass contains whole.
    """
    candidates = [(False, detection) for detection in detections] + [
        (_is_truncated(detection.box, tile, image_bounds), detection)
        for tile, tile_detections in tiles.items()
        for detection in tile_detections
        if detection.score >= MIN_TILE_SCORE
    ]
    candidates.sort(key=lambda pair: (pair[1].score < DETECTION_THRESHOLD, pair[0], -pair[1].score))
    merged: list[Detection] = []
    for is_truncated, detection in candidates:
        if not any(
            _is_same_object(detection.box, other.box, is_truncated)
            for other in merged
            if other.noun == detection.noun
            # One pass has already suppressed its own duplicates.
            if not (detection in detections and other in detections)
        ):
            merged.append(detection)
    return merged


def _is_truncated(box: Box, tile: Box, image_bounds: Box) -> bool:
    margins = [EDGE_MARGIN_RATIO * side for side in (tile.width, tile.height)] * 2
    return any(
        tile_edge != image_edge and abs(box_edge - tile_edge) < margin
        for box_edge, tile_edge, image_edge, margin in zip(
            box.xyxy, tile.xyxy, image_bounds.xyxy, margins, strict=True
        )
    )


def _is_same_object(box: Box, other: Box, is_truncated: bool) -> bool:
    overlap_ratio = box.compute_intersection_area(other) / min(box.area, other.area)
    min_ratio = OVERLAP_RATIO if is_truncated else MIN_FRAGMENT_RATIO
    return overlap_ratio > min_ratio or box.compute_iou(other) > MIN_DUPLICATE_IOU
