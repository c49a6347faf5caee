"""Recolorings, moves and resizes of objects that touch, wear or stand on others."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import redraft
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.roles import Detection
from tests.support.fake_backends import PaletteModel, ShapeDetector
from tests.support.synthetic_images import draw_scene


class FixedDetector:
    def __init__(self, *detections):
        self.detections = [
            Detection(noun, Box.of(*xyxy), score) for noun, xyxy, score in detections
        ]

    def detect(self, image, nouns):
        return [each for each in self.detections if each.noun in [*nouns, "person"]]


def draw_rectangles(**boxes):
    image = draw_scene()
    for color, xyxy in boxes.items():
        image.paste(BASIC_COLOR_RGB[color], xyxy)
    return image


def get_pixel(result, xy):
    return Image.open(result.image).convert("RGB").getpixel(xy)


@pytest.mark.parametrize(("has_wearer", "expected_status"), [(True, "met"), (False, "unmet")])
def test_edit_recolors_low_score_garment_only_on_a_person(
    fake_settings, has_wearer, expected_status
):
    shirt, person = (90, 90, 160, 170), (85, 40, 165, 230)
    image = draw_rectangles(brown=(105, 40, 145, 230), blue=shirt)
    detector = FixedDetector(("shirt", shirt, 0.2), *[("person", person, 0.95)] * has_wearer)
    settings = fake_settings | {"detector": detector, "judge": "none"}
    result = redraft.edit(image, "make the shirt green", **settings)
    assert result.status == expected_status
    assert get_pixel(result, (125, 60)) == BASIC_COLOR_RGB["brown"]


def test_edit_keeps_detected_window_of_the_paint_color(fake_settings):
    bus, window = (40, 90, 220, 180), (60, 130, 110, 160)
    detector = FixedDetector(("bus", bus, 0.95), ("window", window, 0.4))
    image = draw_rectangles(gray=bus)
    ImageDraw.Draw(image).rectangle(window, outline="black", width=3)
    result = redraft.edit(image, "make the bus red", **fake_settings | {"detector": detector})
    edited = Image.open(result.run_dir / result.rounds[0].image)
    assert edited.getpixel((85, 145)) == BASIC_COLOR_RGB["gray"]
    assert edited.getpixel((170, 145))[0] > 150 > edited.getpixel((170, 145))[1]


def test_edit_is_met_when_the_new_color_hides_the_object_from_the_detector(fake_settings):
    model = PaletteModel(red="cup")
    image = draw_rectangles(red=(90, 90, 160, 170))
    result = redraft.edit(image, "make the cup blue", **fake_settings | {"detector": model})
    assert result.status == "met"


def test_edit_recolors_whole_object_when_its_dominant_color_is_only_a_part(fake_settings):
    bag = (60, 80, 200, 180)
    image = draw_rectangles(red=bag, green=(140, 80, 200, 180))
    detector = FixedDetector(("bag", bag, 0.95))
    result = redraft.edit(image, "make the bag blue", **fake_settings | {"detector": detector})
    assert result.status == "met"
    assert all(np.argmax(get_pixel(result, (x, 130))) == 2 for x in (90, 170))


def test_edit_selects_largest_by_masks_when_boxes_tie(fake_settings):
    class LooseDetector(ShapeDetector):
        def detect(self, image, nouns):
            return [
                each._replace(box=Box.from_center(each.box.x, each.box.y, 60, 60))
                for each in super().detect(image, nouns)
            ]

    image = draw_rectangles(red=(30, 100, 82, 152), blue=(160, 100, 220, 160))
    settings = fake_settings | {"detector": LooseDetector()}
    result = redraft.edit(image, "make the largest box green", **settings)
    assert result.status == "met"
    assert get_pixel(result, (56, 126)) == BASIC_COLOR_RGB["red"]


def test_edit_keeps_the_shadow_of_an_enlarged_object(fake_settings):
    image = draw_scene()
    ImageDraw.Draw(image).ellipse((120, 160, 200, 176), (185, 185, 180))
    image.paste(BASIC_COLOR_RGB["red"], (90, 110, 150, 170))
    result = redraft.edit(image, "make the box 1.2 times larger", **fake_settings)
    assert result.status == "met"
    assert 170 < max(get_pixel(result, (180, 168))) <= 185


def test_edit_recolors_painted_fender_inside_a_wheel_box(fake_settings):
    wheel = (60, 150, 110, 200)
    image = draw_rectangles(blue=(40, 90, 220, 158), black=(60, 158, 110, 200))
    detector = FixedDetector(("bicycle", (40, 90, 220, 200), 0.95), ("wheel", wheel, 0.9))
    result = redraft.edit(image, "make the bicycle red", **fake_settings | {"detector": detector})
    assert np.argmax(get_pixel(result, (85, 153))) == 0
    assert get_pixel(result, (85, 185)) == BASIC_COLOR_RGB["black"]


def test_edit_declines_to_shrink_truncated_object_whose_box_ends_inside_the_image(fake_settings):
    image = draw_rectangles(red=(150, 100, 256, 180))
    settings = fake_settings | {"detector": FixedDetector(("bench", (150, 100, 253, 180), 0.95))}
    result = redraft.edit(image, "make the bench 20% smaller", **settings)
    assert result.changed is None and "truncated" in result.notes[0]
