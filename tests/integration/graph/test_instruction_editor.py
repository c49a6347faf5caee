"""An editor that has only `edit_image`, through the real graph."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageDraw

import redraft
from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.roles import Detection, TextLine
from tests.support.drifting_editor import DriftingEditor, draw_disc, erase_square, replace_color
from tests.support.fake_backends import PaletteModel, ScriptedGenerator, ShapeDetector
from tests.support.synthetic_images import (
    BACKGROUND_RGB,
    compute_foreground_mask,
    draw_apples,
    draw_scene,
)

APPLE_AND_BOX = draw_scene(("apple", "red", 60, 150), ("box", "blue", 190, 150))
REMOVE_APPLE, REMOVE_BOX = erase_square(60, 150), erase_square(190, 150)


@pytest.fixture
def run_edit(fake_settings):
    def run(instruction, editor, image=APPLE_AND_BOX, **overrides):
        return redraft.edit(image, instruction, **fake_settings | {"editor": editor} | overrides)

    return run


def list_nouns(result):
    detections = ShapeDetector().detect(Image.open(result.image), [])
    return [detection.noun for detection in sorted(detections, key=lambda each: each.box.x)]


def assert_changed_only_in(result, source, xyxy):
    changed = Image.open(result.changed)
    is_kept = ~np.asarray(changed.convert("1"))
    assert np.array_equal(
        np.asarray(Image.open(result.image))[is_kept], np.asarray(source)[is_kept]
    )
    assert Box.of(*changed.getbbox()).compute_containment_ratio(Box.of(*xyxy)) == 1


@pytest.mark.parametrize("box_x", [190, 108])
def test_edit_restores_unrelated_object_that_editor_removed(box_x, run_edit):
    image = draw_scene(("apple", "red", 60, 150), ("box", "blue", box_x, 150))
    editor = DriftingEditor([REMOVE_APPLE, erase_square(box_x, 150)])
    result = run_edit("remove the apple", editor, image)
    assert (result.status, list_nouns(result)) == ("met", ["box"])
    assert editor.requests[0].instruction.startswith("Remove the apple and its shadow")
    assert_changed_only_in(result, image, (25, 115, 95, 185))
    assert (
        np.abs(np.asarray(Image.open(result.image), int)[120:180, 30:84] - BACKGROUND_RGB).max() < 5
    )


def test_edit_records_box_at_which_editor_added_object(run_edit):
    editor = DriftingEditor([draw_disc("green", 130, 50), REMOVE_BOX])
    result = run_edit("add a green apple", editor)
    assert (result.status, list_nouns(result)) == ("met", ["apple", "apple", "box"])
    assert result.rounds[0].operations[0].after.box.compute_iou(Box.of(108, 28, 153, 73)) > 0.85
    assert_changed_only_in(result, APPLE_AND_BOX, (95, 15, 165, 85))


def test_edit_is_unmet_when_addition_is_on_wrong_side(run_edit):
    editor = DriftingEditor([draw_disc("green", 200, 50)])
    result = run_edit("add a green apple on the left", editor, rounds=1)
    assert (result.status, result.changed) == ("unmet", None)
    assert "on the left side of the image" in editor.requests[0].instruction
    assert "not the requested position" in result.notes[0]


@pytest.mark.parametrize(
    ("instruction", "edits", "expected_nouns"),
    [
        ("make the apple green", [draw_disc("green", 60, 150)], ["apple", "box"]),
        (
            "replace the box with an apple",
            [REMOVE_BOX, draw_disc("red", 185, 140, 32)],
            ["apple"] * 2,
        ),
    ],
)
def test_edit_sends_content_change_to_editor(instruction, edits, expected_nouns, run_edit):
    editor = DriftingEditor(edits)
    result = run_edit(instruction, editor)
    assert (result.status, list_nouns(result), len(editor.requests)) == ("met", expected_nouns, 1)


def test_edit_moves_object_without_calling_editor(run_edit):
    editor = DriftingEditor([])
    result = run_edit("swap the apple and the box", editor)
    assert (result.status, list_nouns(result), editor.requests) == ("met", ["box", "apple"], [])


def replace_with_noise(image):
    noise = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    image.paste(Image.fromarray(noise).resize(image.size))


def test_edit_retries_with_another_seed_when_output_is_unrelated(run_edit):
    editor = DriftingEditor([replace_with_noise], [REMOVE_APPLE])
    result = run_edit("remove the apple", editor)
    assert (result.status, list_nouns(result)) == ("met", ["box"])
    assert editor.requests[0].seed != editor.requests[1].seed


def test_edit_stops_retrying_at_max_paid_calls(run_edit):
    editor = DriftingEditor([], paid=True)
    result = run_edit("remove the apple", editor, max_paid_calls=3)
    assert (result.status, result.stop_reason, result.changed) == ("unmet", "budget", None)
    assert len(editor.requests) == result.cost.paid_calls == 3


def test_edit_sends_crop_when_target_is_small(run_edit):
    class FixedDetector:
        def detect(self, image, nouns):
            is_present = image.getpixel((2000, 900)) == BASIC_COLOR_RGB["red"]
            return [Detection("apple", Box.of(1978, 878, 2023, 923), 0.98)] * is_present

    image = draw_scene(("apple", "red", 2000, 900), size=(2400, 1200))
    editor = DriftingEditor([replace_color("red", BACKGROUND_RGB)])
    result = run_edit("remove the apple", editor, image, detector=FixedDetector())
    assert (result.status, editor.requests[0].image.size) == ("met", (720, 720))
    assert_changed_only_in(result, image, (1960, 860, 2040, 940))


def test_edit_keeps_16_bit_samples_and_alpha_outside_changed(run_edit, tmp_path):
    samples = np.asarray(APPLE_AND_BOX.convert("RGBA"), np.uint16) * 256 + 255
    samples[..., :3] -= np.random.default_rng(0).integers(0, 99, (256, 256, 3), np.uint16)
    samples[:20, :, 3] = 60000
    (path := tmp_path / "input.png").write_bytes(imagecodecs.png_encode(samples))
    result = run_edit("remove the apple", DriftingEditor([REMOVE_APPLE]), path)
    is_kept = ~np.asarray(Image.open(result.changed).convert("1"))
    assert result.status == "met"
    assert np.array_equal(imagecodecs.imread(result.image)[is_kept], samples[is_kept])


@pytest.mark.parametrize("instruction", ["make the apple green", "let it rot a little, please"])
def test_edit_changes_nothing_outside_user_mask(instruction, run_edit):
    mask = Image.new("L", (256, 256))
    mask.paste(255, (36, 126, 85, 175))
    editor = DriftingEditor([draw_disc("green", 60, 150), draw_disc("green", 60, 118, 10)])
    result = run_edit(instruction, editor, target=mask)
    assert_changed_only_in(result, APPLE_AND_BOX, mask.getbbox())


def test_edit_sends_unparsed_instruction_as_written_and_is_never_met(run_edit):
    instruction = "Dress up the apple as though it were off to a wedding"
    editor = DriftingEditor([draw_disc("black", 60, 122, 14), REMOVE_BOX])
    result = run_edit(instruction, editor)
    assert (result.status, [each.instruction for each in editor.requests]) == (
        "uncertain",
        [instruction],
    )
    assert_changed_only_in(result, APPLE_AND_BOX, (30, 95, 90, 150))
    with pytest.raises(CannotEditError):
        run_edit(instruction, "pixel")


def test_edit_is_unmet_when_unparsed_instruction_causes_only_drift(run_edit):
    result = run_edit("Dress it up as though it were off to a wedding", DriftingEditor([]))
    assert (result.status, result.changed) == ("unmet", None)


def test_edit_keeps_whole_output_when_unparsed_instruction_is_global(run_edit):
    editor = DriftingEditor([lambda image: image.paste(image.point(lambda level: level // 2))])
    result = run_edit("as though night had fallen", editor)
    assert result.status == "uncertain"
    assert max(Image.open(result.image).getpixel((10, 10))) < 140


def test_fix_adds_missing_objects_in_one_call(fake_settings):
    editor = DriftingEditor([draw_disc("red", 120, 180), draw_disc("red", 200, 100)])
    result = redraft.fix(
        draw_apples(1), "three apples", **fake_settings | {"editor": editor, "judge": CountJudge()}
    )
    assert (result.status, list_nouns(result)) == ("met", ["apple"] * 3)
    assert [each.instruction.split(".")[0] for each in editor.requests] == ["Add two more apples"]


class CountJudge:
    def ask(self, image, questions):
        return [0.05 if "at least" in question.claim else 0.95 for question in questions]


class BarReader:
    """Reads "OPEN" where the bar at the top is pale blue, and else "OPXZ"."""

    def read_text(self, image):
        text = "OPEN" if image.getpixel((128, 30))[2] > 215 else "OPXZ"
        return [TextLine(text, Box.of(100, 20, 156, 40), 0.99)]


def draw_bar(rgb):
    return lambda image: ImageDraw.Draw(image).rectangle((100, 20, 156, 40), rgb)


@pytest.mark.parametrize("is_generated", [False, True])
def test_fix_and_generate_correct_lettering(is_generated, fake_settings):
    image, editor = APPLE_AND_BOX.copy(), DriftingEditor([draw_bar((190, 190, 250)), REMOVE_APPLE])
    draw_bar((190, 190, 180))(image)
    settings = fake_settings | {
        "editor": editor,
        "ocr": BarReader(),
        "generator": ScriptedGenerator(image),
    }
    prompt = 'an apple and the text "OPEN"'
    result = (
        redraft.generate(prompt, **settings)
        if is_generated
        else redraft.fix(image, prompt, **settings)
    )
    assert result.status == "met"
    assert 'read exactly "OPEN"' in editor.requests[0].instruction
    assert_changed_only_in(result, image, (88, 8, 168, 52))


@pytest.mark.parametrize(
    ("rgb", "expected"), [((190, 190, 250), "uncertain"), ((180, 230, 180), "unmet")]
)
def test_edit_reads_text_that_unparsed_instruction_quotes(rgb, expected, run_edit):
    image, editor = APPLE_AND_BOX.copy(), DriftingEditor([draw_bar(rgb)])
    draw_bar((190, 190, 180))(image)
    result = run_edit('make the sign say "OPEN"', editor, image, ocr=BarReader(), rounds=1)
    assert result.status == result.rounds[0].status == expected


@pytest.mark.parametrize(("x", "expected"), [(130, "met"), (210, "unmet")])
def test_edit_adds_object_only_inside_target(x, expected, run_edit):
    editor = DriftingEditor([draw_disc("green", x, 50)])
    assert run_edit("add a green apple", editor, target=(95, 15, 165, 85)).status == expected


def test_edit_rejects_output_that_also_removed_object_behind_target(run_edit):
    image = draw_scene(("box", "blue", 130, 130), ("apple", "red", 105, 150))
    editor = DriftingEditor([erase_square(130, 130), erase_square(105, 150)])
    model = PaletteModel(red="apple", blue="box")
    result = run_edit("remove the apple", editor, image, detector=model, segmenter=model, rounds=1)
    assert (result.status, result.changed) == ("unmet", None)
    assert "touches the target" in result.notes[0]


def test_edit_updates_alpha_when_background_is_transparent(run_edit):
    image = APPLE_AND_BOX.copy()
    image.putalpha(Image.fromarray(compute_foreground_mask(image)))
    editor = DriftingEditor([replace_color("red", (255, 255, 255))], [draw_disc("green", 130, 50)])
    result = run_edit("remove the apple and add a green apple at the top", editor, image)
    alpha = Image.open(result.image).getchannel("A")
    assert result.status == "met"
    assert [alpha.getpixel(xy) for xy in [(60, 150), (130, 50), (130, 78), (190, 150)]] == [
        0,
        255,
        0,
        255,
    ]
