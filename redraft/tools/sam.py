"""The segmenter role for SAM and SAM 2. One image embedding serves every box."""

import numpy as np
import torch
from PIL import Image
from skimage.morphology import remove_small_holes, remove_small_objects

from redraft.imaging.masks import Mask, compute_bounding_box, create_box_mask, get_box_slices
from redraft.scene.box import Box
from redraft.tools.devices import select_device
from redraft.tools.meter import in_model
from redraft.tools.sam_models import NATIVE_SIDE, SamComponents, load_sam

LEAKAGE_PENALTY = 1.5
MAX_SPECKLE_RATIO = 0.001  # Of a mask's area.


class SamSegmenter:
    def __init__(self, name: str, device: str | None = None) -> None:
        self._name, self._device = name, select_device(device)

    def load_model(self) -> SamComponents:
        return load_sam(self._name, self._device)

    @torch.inference_mode()
    def segment(self, image: Image.Image, boxes: list[Box]) -> list[Mask]:
        """Return one (height, width) mask for each of `boxes`, which are in `image` pixels."""
        if not boxes:
            return []
        sam = self.load_model()
        embedding = sam.embed_image(image)
        width, height = (max(image.size),) * 2 if sam.pads_input else image.size
        xyxy = torch.tensor([box.xyxy for box in boxes]) / torch.tensor([width, height] * 2)
        with in_model():
            logits, scores = sam.decode_masks(embedding, (NATIVE_SIDE * xyxy).to(self._device))
            logits = torch.nn.functional.interpolate(
                logits.float().cpu(), (height, width), mode="bilinear"
            )
        candidates = (logits[..., : image.height, : image.width] > 0).numpy()
        return list(map(_select_mask, candidates, scores.tolist(), boxes, strict=True))


def _select_mask(masks: Mask, scores: list[float], box: Box) -> Mask:
    """Select the whole object, the mask that fills `box`, from SAM's (3, H, W) candidate `masks`.

    A candidate can be the background behind a thin object. It is penalized for leaking past `box`.
    """
    shape, margin = masks.shape[1:], 0.02 * box.area**0.5 + 1
    outer_ring = create_box_mask(box.pad_by(3 * margin), shape) & ~create_box_mask(
        box.pad_by(margin), shape
    )
    leakage = masks[:, outer_ring].sum(axis=1) / max(int(outer_ring.sum()), 1)
    scores = list(scores - LEAKAGE_PENALTY * leakage)

    def compute_mask_score(index: int) -> float:
        bounds = Image.fromarray(masks[index]).getbbox()
        return scores[index] + (Box.of(*bounds).compute_iou(box) if bounds else -1)

    best_index = max(range(len(masks)), key=compute_mask_score)
    close_candidates = [
        mask for mask, score in zip(masks, scores, strict=True) if score > scores[best_index] - 0.04
    ]
    search_mask = create_box_mask(box.pad_by(0.08 * max(box.width, box.height) + 1), shape)
    contained = [
        mask for mask in close_candidates if (mask & search_mask).sum() >= 0.97 * mask.sum()
    ]
    return _remove_speckles(
        max([masks[best_index], *contained], key=np.count_nonzero) & search_mask
    )


def _remove_speckles(mask: Mask) -> Mask:
    if not (box := compute_bounding_box(mask)):
        return mask
    region, max_size = get_box_slices(box.pad_by(16)), int(MAX_SPECKLE_RATIO * mask.sum())
    cleaned = np.zeros_like(mask)
    cleaned[region] = remove_small_holes(
        remove_small_objects(mask[region], max_size=max_size), max_size=max_size
    )
    return cleaned
