"""Edits take whole objects and leave clean fills, and a visible defect is never `met`."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import redraft
from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.tools.roles import Detection
from redraft.tools.verification.edit_quality import find_edit_defects
from tests.support.fake_backends import PaletteModel
from tests.support.synthetic_images import BACKGROUND_RGB, draw_apples

BODY = (60, 120, 120, 180)
SHADOW_RGB = (170, 170, 168)


def draw_shapes(*shapes, background=None):
    """Draw each (color, coordinates): a rectangle's xyxy, or a list of a polygon's vertices."""
    image = background.copy() if background else Image.new("RGB", (400, 256), BACKGROUND_RGB)
    for color, coordinates in shapes:
        color = BASIC_COLOR_RGB.get(color, color)
        if isinstance(coordinates, list):
            ImageDraw.Draw(image).polygon(coordinates, color)
        else:
            image.paste(color, coordinates)
    return image


def convert_to_image(pixels):
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


class BodyModel:
    """Detects the red body without its thin parts, and segments only inside the prompt box."""

    def detect(self, image, nouns):
        mask = self._find_red_pixels(image)
        body = mask & (mask.sum(axis=0) > 30) & (mask.sum(axis=1, keepdims=True) > 30)
        xyxy = Image.fromarray(body).getbbox()
        return [Detection("cat", Box.of(*xyxy), 0.98)] if xyxy else []

    def segment(self, image, boxes):
        mask = self._find_red_pixels(image)
        return [mask & create_box_mask(box, mask.shape) for box in boxes]

    def _find_red_pixels(self, image):
        return np.abs(np.asarray(image, int) - BASIC_COLOR_RGB["red"]).max(axis=2) < 20


def run_edit(fake_settings, image, instruction, model=None, **settings):
    backends = dict.fromkeys(["detector", "segmenter"], model or BodyModel())
    result = redraft.edit(image, instruction, **fake_settings | backends | settings)
    return result, np.asarray(Image.open(result.image), int)


def test_edit_removes_the_tail_when_it_leaves_the_box_on_a_textured_background(fake_settings):
    grass = convert_to_image(np.random.default_rng(0).normal((90, 140, 70), 9, (256, 400, 3)))
    image = draw_shapes(("red", BODY), ("red", (120, 170, 175, 177)), background=grass)
    result, pixels = run_edit(fake_settings, image, "remove the cat")
    assert result.status == "met" and pixels[..., 0].max() < 140


def test_edit_moves_the_tail_with_its_object(fake_settings):
    image = draw_shapes(("red", BODY), ("red", (20, 170, 60, 177)))
    result, pixels = run_edit(fake_settings, image, "move the cat much to the right")
    offset = round(result.rounds[0].operations[0].after.box.left) - BODY[0]
    assert result.status == "met" and np.abs(pixels[:, : offset + 15] - BACKGROUND_RGB).max() < 8
    assert np.abs(pixels[172:175, offset + 23 : offset + 60] - BASIC_COLOR_RGB["red"]).max() < 12


@pytest.mark.parametrize(
    ("load", "expected"), [((80, 100, 100, 120), "met"), ((55, 70, 125, 120), "unmet")]
)
def test_edit_removes_an_undetected_load_or_declines(fake_settings, load, expected):
    image = draw_shapes(("red", BODY), ("blue", load))
    result, pixels = run_edit(fake_settings, image, "remove the cat")
    expected_image = draw_shapes() if expected == "met" else image
    assert result.status == expected and np.abs(pixels - expected_image).max() < 8


def test_edit_continues_the_gradient_when_removing_from_a_shaded_wall(fake_settings):
    y, x = np.indices((256, 400))
    wall = convert_to_image((110 + 0.2 * x + 0.3 * y)[..., None] * [0.8, 1, 0.7])
    image = draw_shapes(("red", (120, 60, 240, 190)), background=wall)
    result, pixels = run_edit(fake_settings, image, "remove the cat")
    assert result.status == "met" and np.abs(pixels - wall).max() <= 2


def test_edit_keeps_the_edge_of_a_table_straight(fake_settings):
    table = ((150, 110, 70), (0, 180, 400, 256))
    result, pixels = run_edit(fake_settings, draw_shapes(table, ("red", BODY)), "remove the cat")
    assert result.status == "met" and np.abs(pixels - draw_shapes(table)).max() < 8


def test_edit_removes_a_long_shadow_with_its_object(fake_settings):
    shadow = [(70, 180), (118, 170), (235, 205), (200, 222)]
    image = draw_shapes((SHADOW_RGB, shadow), ("red", BODY)).resize((800, 512), 0)
    result, pixels = run_edit(fake_settings, image, "remove the cat")
    assert result.status == "met" and np.abs(pixels - BACKGROUND_RGB).max() < 8


@pytest.mark.parametrize("instruction", ["remove the cat", "move the cat much to the right"])
@pytest.mark.parametrize("shelf", [(45, 180, 135, 192), (20, 180, 380, 200)])
def test_edit_keeps_a_dark_shelf(fake_settings, instruction, shelf):
    image = draw_shapes(((120, 118, 115), shelf), ("red", BODY))
    result, _ = run_edit(fake_settings, image, instruction)
    pixels = np.asarray(Image.open(result.run_dir / result.rounds[0].image), int)
    assert np.abs(pixels - image)[186:].max() < 12


def test_edit_selects_the_object_at_the_point_when_a_smaller_box_contains_it(fake_settings):
    corner = [(130, 110), (200, 110), (200, 180), (185, 180), (185, 125), (130, 125)]
    image = draw_shapes(("red", (40, 140, 170, 230)), ("blue", corner))
    model = PaletteModel(red="cow", blue="cow")
    result, _ = run_edit(fake_settings, image, "remove the cow", model, target=(145, 165))
    assert result.rounds[0].operations[0].before.box.left == 40


MODEL = PaletteModel(red="cup", blue="book")
FADED_RGB = (226, 216, 210)
BEHIND, BESIDE, ON_TOP = (90, 90, 170, 150), (120, 120, 170, 180), (70, 90, 110, 120)


def find_defects(source, edited, destination=None):
    cup, *others = (
        SceneObject(id=index, noun=detection.noun, box=detection.box)
        for index, detection in enumerate(MODEL.detect(source, []))
    )
    after = destination and cup.replace_fields(box=Box.of(*destination))
    operation = Operation(kind="move" if after else "delete", before=cup, after=after)
    layout = Layout(width=400, height=256, things=[cup, *others])
    return " ".join(
        f.evidence for f in find_edit_defects(source, edited, layout, [operation], MODEL)
    )


@pytest.mark.parametrize(
    ("neighbors", "remaining", "expected"),
    [
        ([], [], ""),
        ([], [("red", (60, 170, 75, 180))], "a part of it"),
        ([], [(FADED_RGB, BODY)], "a seam"),
        ([], [((222, 222, 216), (52, 112, 128, 188))], "a seam"),
        ([], [(FADED_RGB, (80, 140, 100, 160))], "a block"),
        ([("blue", BESIDE)], [("blue", BESIDE)], ""),
        ([("blue", BEHIND)], [("blue", BEHIND)], ""),
        ([("blue", BEHIND)], [("blue", BEHIND), (BACKGROUND_RGB, BODY)], "a part missing"),
        ([("blue", ON_TOP)], [("blue", ON_TOP)], "without support"),
    ],
)
def test_find_edit_defects_names_the_defect_of_a_removal(neighbors, remaining, expected):
    evidence = find_defects(draw_shapes(*neighbors, ("red", BODY)), draw_shapes(*remaining))
    assert expected in evidence and bool(evidence) == bool(expected)


def test_find_edit_defects_reports_a_seam_only_when_a_textured_fill_is_offset():
    grass = np.random.default_rng(0).normal((90, 140, 70), 12, (256, 400, 3))
    source, mask = (
        draw_shapes(("red", BODY), background=convert_to_image(grass)),
        create_box_mask(Box.of(*BODY).pad_by(4), grass.shape)[..., None],
    )
    clean, offset = (
        convert_to_image(np.where(mask, grass[::-1] + each, grass)) for each in (0, 50)
    )
    assert find_defects(source, clean) == "" and "a seam" in find_defects(source, offset)


def test_find_edit_defects_reports_a_pattern_on_a_plain_background():
    edited = draw_shapes()
    edited.paste(convert_to_image(np.random.default_rng(0).normal(200, 30, (60, 60, 3))), BODY)
    assert "a pattern" in find_defects(draw_shapes(("red", BODY)), edited)


def test_find_edit_defects_reports_a_cut_off_neighbor_with_a_low_score():
    cup = SceneObject(id=0, noun="cup", box=Box.of(*BODY))
    other = SceneObject(id=1, noun="cup", box=Box.of(*BEHIND), score=0.2)
    source, edited = (
        draw_shapes(("blue", BEHIND), (each, BODY)) for each in ("red", BACKGROUND_RGB)
    )
    layout = Layout(width=400, height=256, things=[cup, other])
    (finding,) = find_edit_defects(
        source, edited, layout, [Operation(kind="delete", before=cup)], MODEL
    )
    assert "cup #1 with a part missing" in finding.evidence


def test_find_edit_defects_reports_a_moved_object_that_was_occluded():
    occluder, destination = ("blue", (100, 150, 150, 200)), (220, 120, 280, 180)
    edited = draw_shapes(occluder, ("red", destination), (BACKGROUND_RGB, (260, 150, 280, 180)))
    evidence = find_defects(draw_shapes(("red", BODY), occluder), edited, destination)
    assert "it with a part missing" in evidence


@pytest.mark.parametrize(("left", "is_supported"), [(140, True), (280, False)])
def test_find_edit_defects_reports_an_object_moved_off_its_table(left, is_supported):
    table, destination = ((150, 110, 70), (20, 180, 230, 256)), (left, 120, left + 60, 180)
    source, edited = (draw_shapes(table, ("red", xyxy)) for xyxy in (BODY, destination))
    evidence = find_defects(source, edited, destination)
    assert evidence == ("" if is_supported else "Moving cup #0 left it without support.")


def paste_block(patch):
    image, box = patch.image.copy(), Box.of(*Image.fromarray(patch.holes).getbbox())
    image.paste(FADED_RGB, box.scale_about_center(0.5).pixel_xyxy)
    return image


def test_edit_keeps_the_original_when_the_editor_leaves_a_block(fake_settings):
    class BlockEditor:
        def blend(self, patch):
            return paste_block(patch)

    image = draw_shapes(("red", BODY))
    result, _ = run_edit(fake_settings, image, "remove the cat", editor=BlockEditor())
    assert (result.status, result.changed) == ("unmet", None) and "a block" in result.notes[0]


def test_fix_tries_another_object_when_a_removal_has_a_defect(fake_settings):
    class FirstCallBlockEditor:
        call_count = 0

        def blend(self, patch):
            self.call_count += 1
            return paste_block(patch) if self.call_count == 1 else patch.image

    settings = fake_settings | {"editor": FirstCallBlockEditor()}
    result = redraft.fix(draw_apples(3), "two apples", **settings)
    first, second = result.rounds
    assert (first.status, second.status, result.chosen) == ("unmet", "met", 2)
    assert first.operations != second.operations


def test_edit_declines_a_removal_in_front_of_clutter(fake_settings):
    colors = np.random.default_rng(0).integers(0, 255, (16, 25, 3)) * [0.4, 1, 1]
    image = draw_shapes(("red", BODY), background=convert_to_image(colors).resize((400, 256), 0))
    result, _ = run_edit(fake_settings, image, "remove the cat")
    assert (result.status, result.changed) == ("unmet", None)
    assert "too much detail" in result.notes[0]


def test_edit_continues_a_diagonal_edge(fake_settings):
    slope = ((90, 140, 70), [(0, 110), (400, 256), (0, 256)])
    result, pixels = run_edit(fake_settings, draw_shapes(slope, ("red", BODY)), "remove the cat")
    assert result.status == "met" and (np.abs(pixels - draw_shapes(slope))[..., 0] > 60).sum() < 60


def test_edit_continues_a_radial_gradient(fake_settings):
    y, x = np.indices((256, 400))
    wall = convert_to_image((230 - ((x - 90) ** 2 + (y - 140) ** 2) / 600)[..., None] * [0.6, 1, 1])
    result, pixels = run_edit(
        fake_settings, draw_shapes(("red", BODY), background=wall), "remove the cat"
    )
    assert result.status == "met" and np.abs(pixels - wall).max() <= 6


def test_edit_removes_the_reflection_with_its_object(fake_settings):
    water = draw_shapes(((110, 150, 190), (0, 0, 400, 256)))
    source = draw_shapes(("red", (170, 50, 210, 130)), background=water)
    pixels = np.array(source, float)
    for depth in range(80):
        mirrored = np.roll(pixels[129 - depth], round(3 * np.sin(depth / 2)), axis=0)
        pixels[130 + depth] += 0.6 * (mirrored - pixels[130 + depth])
    result, pixels = run_edit(fake_settings, convert_to_image(pixels), "remove the cat")
    assert result.status == "met" and np.abs(pixels - water).max() < 8


def test_edit_removes_the_cast_shadow_of_a_standing_bird(fake_settings):
    image = draw_shapes(
        (SHADOW_RGB, [(70, 180), (118, 170), (205, 195), (180, 212)]), ("red", BODY)
    )
    result, pixels = run_edit(fake_settings, image, "remove the bird", PaletteModel(red="bird"))
    assert result.status == "met" and np.abs(pixels - BACKGROUND_RGB).max() < 8


@pytest.mark.parametrize(("right", "expected"), [(90, "uncertain"), (118, "met")])
def test_edit_is_uncertain_when_the_selected_box_may_have_two_animals(
    fake_settings, right, expected
):
    class NestedBoxModel(BodyModel):
        def detect(self, image, nouns):
            detections = super().detect(image, nouns)
            return detections and [*detections, Detection("cat", Box.of(60, 120, right, 180), 0.06)]

    image = draw_shapes(("red", BODY))
    result, _ = run_edit(fake_settings, image, "remove the cat", NestedBoxModel(), target=(99, 150))
    assert result.status == expected and result.changed


@pytest.mark.parametrize(("left", "is_declined"), [(105, False), (70, True)])
def test_edit_declines_a_herd_animal_only_when_much_of_it_is_occluded(
    fake_settings, left, is_declined
):
    image = draw_shapes(("red", BODY), ("blue", (left, 155, 170, 220)))
    model = PaletteModel(red="cow", blue="cow")
    result, _ = run_edit(fake_settings, image, "remove the cow", model, target=(80, 140))
    assert any("an animal touches it" in note for note in result.notes) == is_declined


@pytest.mark.parametrize(
    ("bat", "expected"), [((120, 130, 180, 138), 1), ((120, 172, 180, 180), 0)]
)
def test_find_edit_defects_reports_an_object_left_in_the_air_by_a_person(bat, expected):
    objects = [
        SceneObject(id=index, noun=noun, box=Box.of(*xyxy))
        for index, (noun, xyxy) in enumerate([("person", BODY), ("bat", bat)])
    ]
    findings = find_edit_defects(
        draw_shapes(("blue", bat), ("red", BODY)),
        draw_shapes(("blue", bat)),
        Layout(width=400, height=256, things=objects),
        [Operation(kind="delete", before=objects[0])],
        MODEL,
    )
    assert sum("without support" in finding.evidence for finding in findings) == expected
