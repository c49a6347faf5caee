"""Objects that a plan does not name must survive its edits."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

import redraft
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.tools.verification.side_effects import find_side_effects
from tests.support.fake_backends import PaletteModel, ScriptedGenerator, ShapeSegmenter
from tests.support.synthetic_images import BACKGROUND_RGB, draw_scene

MODEL = PaletteModel(red="cup", blue="book", green="lime")
CUP, BOOK = (30, 120, 70, 160), (120, 120, 170, 160)


def draw_rectangles(**boxes):
    image = draw_scene()
    for color, xyxy in boxes.items():
        image.paste(BASIC_COLOR_RGB[color], xyxy)
    return image


def verify_edit(source, edited, kind, destination=None, is_obstacle=False):
    """Verify an edit of the red cup, and return the statuses of its side effects."""
    cup, *others = (
        SceneObject(id=index, noun=detection.noun, box=detection.box)
        for index, detection in enumerate(MODEL.detect(source, []))
    )
    layout = Layout(width=256, height=256, things=[cup, *others])
    if is_obstacle:
        layout = layout.replace_fields(things=[cup], obstacles=[other.box for other in others])
    after = (
        None if kind == "delete" else cup.replace_fields(box=Box.of(*destination or cup.box.xyxy))
    )
    operations = [Operation(kind=kind, before=cup, after=after)]
    return [f.status for f in find_side_effects(source, edited, layout, operations, MODEL)]


@pytest.mark.parametrize("is_obstacle", [False, True])
@pytest.mark.parametrize(
    ("remaining", "expected"),
    [
        ({"blue": BOOK}, []),
        ({}, ["unmet"]),
        ({"yellow": BOOK}, ["unmet"]),
        ({"blue": (130, 120, 170, 160)}, ["unmet"]),
        ({"blue": (120, 40, 170, 80)}, ["unmet"]),
    ],
)
def test_find_side_effects_is_unmet_when_a_bystander_changes(remaining, expected, is_obstacle):
    source, edited = draw_rectangles(red=CUP, blue=BOOK), draw_rectangles(**remaining)
    assert verify_edit(source, edited, "delete", is_obstacle=is_obstacle) == expected


def test_find_side_effects_is_empty_when_the_editor_adds_slight_noise():
    source = draw_rectangles(red=CUP, blue=BOOK)
    pixels = np.asarray(draw_rectangles(blue=BOOK).filter(ImageFilter.GaussianBlur(0.7)), int)
    noise = np.random.default_rng(0).integers(-12, 13, pixels.shape)
    edited = Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))
    assert verify_edit(source, edited, "delete") == []


@pytest.mark.parametrize(
    ("destination", "expected"),
    [
        ((80, 120, 120, 160), []),  # Next to the book.
        ((125, 92, 165, 132), []),  # On it.
        ((100, 120, 140, 160), ["unmet"]),
        ((125, 120, 165, 160), ["unmet"]),
    ],
)
def test_find_side_effects_is_unmet_only_when_a_move_hides_a_bystander(destination, expected):
    source = draw_rectangles(red=CUP, blue=BOOK)
    edited = draw_rectangles(blue=BOOK, red=destination)
    assert verify_edit(source, edited, "move", destination) == expected


@pytest.mark.parametrize(("color", "expected"), [("blue", []), ("yellow", ["unmet"])])
def test_find_side_effects_allows_occlusion_but_no_recoloring_of_a_background(color, expected):
    table, destination = (10, 100, 240, 220), (100, 110, 180, 190)
    source = draw_rectangles(blue=table, red=CUP)
    edited = draw_rectangles(**{color: table}, red=destination)
    assert verify_edit(source, edited, "move", destination, is_obstacle=True) == expected


def test_find_side_effects_is_empty_only_when_a_held_object_moves_with_its_carrier():
    source = draw_rectangles(red=(30, 100, 100, 160), green=(50, 112, 80, 140))
    destination = (130, 100, 200, 160)
    carried = draw_rectangles(red=destination, green=(150, 112, 180, 140))
    assert verify_edit(source, carried, "move", destination) == []
    assert verify_edit(source, draw_rectangles(red=destination), "move", destination) == ["unmet"]
    assert verify_edit(source, draw_scene(), "delete") == ["uncertain"]


def test_edit_keeps_the_original_when_a_resize_covers_a_neighbor(fake_settings):
    source = draw_rectangles(red=(100, 150, 140, 190), blue=(146, 80, 186, 120))
    backends = {"detector": MODEL, "segmenter": MODEL}
    result = redraft.edit(source, "make the cup 3 times larger", **fake_settings | backends)
    assert (result.status, result.chosen, result.changed) == ("unmet", 0, None)
    assert "covered" in result.notes[0] and "146,80,186,120" in result.notes[0]


def test_edit_is_met_when_an_object_is_put_on_another_of_its_size(fake_settings):
    source = draw_rectangles(red=(30, 160, 74, 204), blue=(120, 160, 164, 204))
    backends = {"detector": MODEL, "segmenter": MODEL}
    result = redraft.edit(source, "put the cup on the book", **fake_settings | backends)
    assert (result.status, result.chosen) == ("met", 1)


def test_find_side_effects_is_uncertain_when_changed_pixels_are_in_both_masks():
    cup, book = Box.of(100, 120, 140, 160), Box.of(*BOOK)
    objects = [SceneObject(id=1, noun="cup", box=cup), SceneObject(id=2, noun="book", box=book)]
    source = draw_rectangles(blue=BOOK, red=cup.pixel_xyxy)
    edited = draw_rectangles(blue=(140, 120, 170, 160))
    layout = Layout(width=256, height=256, things=objects)
    operations = [Operation(kind="delete", before=objects[0])]
    (finding,) = find_side_effects(source, edited, layout, operations, ShapeSegmenter())
    assert finding.status == "uncertain"


def test_find_side_effects_is_uncertain_when_a_free_form_edit_changes_an_object():
    book = SceneObject(id=1, noun="book", box=Box.of(*BOOK))
    operations = [Operation(kind="repaint", after=book.replace_fields(id=2, repaint="snow"))]
    layout, source = Layout(width=256, height=256, things=[book]), draw_rectangles(blue=BOOK)
    (finding,) = find_side_effects(source, draw_rectangles(white=BOOK), layout, operations, MODEL)
    assert finding.status == "uncertain"


class RecomposingEditor:
    """Removes the third apple as planned, and recolors the first."""

    def blend(self, patch):
        return Image.new("RGB", patch.image.size, BACKGROUND_RGB)

    def recompose_image(self, image, operations, *arguments, detector):
        image = image.copy()
        image.paste(BACKGROUND_RGB, operations[0].before.box.pad_by(3).pixel_xyxy)
        image.paste(BASIC_COLOR_RGB["green"], (200, 180, 230, 220))
        return image


@pytest.mark.parametrize(("task", "chosen"), [("fix", 0), ("edit", 0), ("generate", 1)])
def test_run_is_unmet_when_the_editor_damages_an_object_of_another_noun(
    fake_settings, task, chosen
):
    source = draw_scene(("apple", "red", 40, 70), size=(320, 320))
    source.paste(BASIC_COLOR_RGB["blue"], (190, 180, 230, 220))
    settings = fake_settings | {"editor": RecomposingEditor(), "strategy": "sld"}
    if task == "generate":
        settings["generator"] = ScriptedGenerator(source)
        result = redraft.generate("no apples", **settings)
    else:
        prompt = {"fix": "no apples", "edit": "remove the apple"}[task]
        result = getattr(redraft, task)(source, prompt, **settings)
    assert (result.status, result.chosen) == ("unmet", chosen)
    assert [f.status for f in result.rounds[0].findings] == ["met", "unmet"]


@pytest.mark.parametrize(("book_bottom", "expected"), [(135, []), (165, ["unmet"])])
def test_find_side_effects_lets_an_enlargement_cover_only_scenery_behind_it(book_bottom, expected):
    book, enlarged = (65, book_bottom - 30, 105, book_bottom), (15, 90, 85, 160)
    source, edited = draw_rectangles(blue=book, red=CUP), draw_rectangles(blue=book, red=enlarged)
    assert verify_edit(source, edited, "move", enlarged, is_obstacle=True) == expected
