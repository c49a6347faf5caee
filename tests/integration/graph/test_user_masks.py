"""Edits with a `target` mask, through the real graph."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import redraft
from redraft.imaging.masks import dilate_mask
from tests.support.fake_backends import ShapeDetector
from tests.support.synthetic_images import compute_foreground_mask, draw_scene

APPLES = draw_scene(*[("apple", "red", x, y) for y in (70, 170) for x in (70, 170)])


class EmptyDetector:
    def detect(self, image, nouns):
        return []


class OverwritingEditor:
    def blend(self, patch):
        return Image.new("RGB", patch.image.size, "green")


def draw_mask(*ellipses):
    mask = Image.new("L", APPLES.size)
    for xyxy in ellipses:
        ImageDraw.Draw(mask).ellipse(xyxy, 255)
    return mask


def assert_changed_only_in(result, source, mask):
    changed = np.asarray(Image.open(result.changed))
    assert changed.any() and not (changed & ~dilate_mask(np.asarray(mask) > 0, 4)).any()
    assert np.array_equal(
        np.asarray(Image.open(result.image))[~changed], np.asarray(source)[~changed]
    )


@pytest.mark.parametrize("instruction", ["remove the apples", "remove them"])
@pytest.mark.parametrize(
    "mask", [draw_mask((20, 25, 220, 115)), draw_mask((45, 45, 95, 95), (135, 35, 205, 105))]
)
def test_edit_removes_only_objects_under_mask(fake_settings, mask, instruction):
    result = redraft.edit(APPLES, instruction, target=ImageOps.invert(mask), **fake_settings)
    detections = ShapeDetector().detect(Image.open(result.image), [])
    assert result.status == "met" and [round(each.box.y, -1) for each in detections] == [170, 170]
    assert_changed_only_in(result, APPLES, mask)


def test_edit_removes_undetected_regions_as_drawn(fake_settings):
    mask = draw_mask((46, 46, 94, 94), (146, 146, 194, 194))
    settings = fake_settings | {"detector": EmptyDetector()}
    result = redraft.edit(APPLES, "remove this", target=mask, **settings)
    foreground = compute_foreground_mask(Image.open(result.image))
    assert result.status == "uncertain" and not foreground[np.asarray(mask) > 0].any()
    assert_changed_only_in(result, APPLES, mask)


@pytest.mark.parametrize("instruction", ["make the apple blue", "make this blue"])
def test_edit_recolors_only_marked_part(fake_settings, instruction):
    mask = draw_mask((55, 55, 75, 85))
    result = redraft.edit(APPLES, instruction, target=mask, **fake_settings)
    red, _, blue = Image.open(result.image).getpixel((65, 70))
    assert result.status == "met" and blue > 2 * red
    assert_changed_only_in(result, APPLES, mask)


def test_edit_declines_removal_when_mask_covers_part_of_named_object(fake_settings):
    mask = draw_mask((55, 65, 85, 75))
    result = redraft.edit(APPLES, "remove the apple", target=mask, **fake_settings)
    assert (result.status, result.changed) == ("unmet", None)
    assert "only a part of" in result.findings[0].evidence


def test_edit_confines_inpainting_editor_to_mask(fake_settings):
    mask, settings = draw_mask((46, 46, 94, 94)), fake_settings | {"editor": OverwritingEditor()}
    result = redraft.edit(APPLES, "replace this with a pear", target=mask, **settings)
    changed = np.asarray(Image.open(result.image.parent / result.rounds[0].changed))
    assert changed.any() and not (changed & ~dilate_mask(np.asarray(mask) > 0, 4)).any()
