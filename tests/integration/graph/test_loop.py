"""The real graph, with fake backends."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import redraft
from redraft.errors import ContradictionError, InputError, ModelError
from redraft.graph import graph
from tests.support.fake_backends import FixedJudge, ScriptedGenerator, ShapeDetector
from tests.support.synthetic_images import draw_apples, draw_scene


def list_actions(result):
    return [candidate.action for candidate in result.rounds]


def detect_nouns(path):
    return sorted(detection.noun for detection in ShapeDetector().detect(Image.open(path), []))


def test_generate_makes_no_repair_when_the_first_image_is_met(fake_settings):
    result = redraft.generate("three red apples", **fake_settings)
    assert (result.status, result.stop_reason) == ("met", "layout_unchanged")
    assert (result.rounds, result.changed) == ([], None)


@pytest.mark.parametrize(
    ("prompt", "expected_kinds"),
    [
        ("two apples", ["delete"]),
        ("five apples", ["add", "add"]),
        ("two red apples and one blue apple", ["change"]),
        ("one apple at the bottom and two apples at the top", ["move"]),
        ("no apples", ["delete"] * 3),
    ],
)
def test_fix_changes_only_masked_pixels_when_the_violation_is_local(
    fake_settings, prompt, expected_kinds
):
    result = redraft.fix(draw_apples(3), prompt, **fake_settings)
    assert result.status == "met"
    assert [operation.kind for operation in result.rounds[0].operations] == expected_kinds
    difference_mask = (np.asarray(Image.open(result.image)) != np.asarray(draw_apples(3))).any(
        axis=2
    )
    changed = np.asarray(Image.open(result.changed))
    assert difference_mask.any() and not (difference_mask & ~changed).any()
    assert changed.mean() < 0.2


def test_generate_rewrites_when_the_violation_is_global(fake_settings):
    generator = ScriptedGenerator(draw_scene(("box", "red", 99, 99)), draw_apples(2))
    result = redraft.generate("two apples and no boxes", **fake_settings | {"generator": generator})
    assert (result.status, list_actions(result)) == ("met", ["rewrite"])
    second_request = generator.drawings[1]
    assert (second_request.prompt, second_request.negative_prompt) == ("two apples", "boxes")
    assert second_request.seed != generator.drawings[0].seed


def test_generate_stops_when_a_rewrite_does_not_improve(fake_settings):
    result = redraft.generate(
        "three apples on a beach", **fake_settings | {"judge": FixedJudge(0.1)}
    )
    assert (result.status, result.stop_reason) == ("unmet", "cannot_repair")
    assert list_actions(result) == ["rewrite"] and result.chosen == 0


def test_generate_stops_at_max_rounds(fake_settings):
    result = redraft.generate("two apples", rounds=0, **fake_settings)
    assert (result.status, result.stop_reason) == ("unmet", "max_rounds")


def test_generate_keeps_the_first_image_when_a_later_call_fails(fake_settings):
    generator = ScriptedGenerator(
        draw_scene(("box", "red", 99, 99)), ModelError("The model failed.")
    )
    result = redraft.generate("two apples", **fake_settings | {"generator": generator})
    assert (result.stop_reason, result.notes) == ("error", ["The model failed."])
    assert detect_nouns(result.image) == ["box"]


def test_tir_keeps_its_seed_and_returns_the_last_image(fake_settings):
    generator = ScriptedGenerator(draw_apples(2), draw_apples(2), draw_apples(1))
    result = redraft.generate(
        "two apples", strategy="tir", **fake_settings | {"generator": generator}
    )
    assert list_actions(result) == ["rewrite"] * 3 and result.status == "unmet"
    assert len({drawing.seed for drawing in generator.drawings}) == 1


def test_resample_keeps_its_prompt_and_stops_when_met(fake_settings):
    generator = ScriptedGenerator(draw_apples(1), draw_apples(3), draw_apples(2))
    result = redraft.generate(
        "two apples", strategy="resample", **fake_settings | {"generator": generator}
    )
    assert list_actions(result) == ["resample"] * 2 and result.status == "met"
    assert {drawing.prompt for drawing in generator.drawings} == {"two apples"}
    assert len({drawing.seed for drawing in generator.drawings}) == 3


def test_sld_stops_when_the_layout_is_unchanged(fake_settings):
    result = redraft.generate("two apples", strategy="sld", **fake_settings)
    assert (list_actions(result), result.stop_reason) == (["edit"], "layout_unchanged")


@pytest.mark.parametrize(("color", "prompt"), [("white", "a bear"), ("black", "no cats")])
def test_check_is_unmet_when_the_image_is_blank(fake_settings, color, prompt):
    assert (
        redraft.check(Image.new("RGB", (64, 64), color), prompt, **fake_settings).status == "unmet"
    )


def test_check_is_uncertain_when_the_prompt_is_unparsed(fake_settings):
    assert redraft.check(draw_apples(3), "drei rote Äpfel", **fake_settings).status == "uncertain"
    assert redraft.check(draw_apples(3), "masterpiece, 8k", **fake_settings).status == "uncertain"


def test_check_follows_the_judge_on_an_open_requirement(fake_settings):
    prompt = "three apples on a beach"
    assert redraft.check(draw_apples(3), prompt, **fake_settings).status == "met"
    assert (
        redraft.check(draw_apples(3), prompt, **fake_settings | {"judge": FixedJudge(0.1)}).status
        == "unmet"
    )
    assert (
        redraft.check(draw_apples(3), prompt, **fake_settings | {"judge": "none"}).status
        == "uncertain"
    )


def test_fix_declines_a_deletion_when_the_judge_disagrees(fake_settings):
    result = redraft.fix(draw_apples(3), "two apples", **fake_settings | {"judge": FixedJudge(0.1)})
    assert (result.status, result.changed) == ("unmet", None)
    assert "does not confirm" in result.notes[0]


def test_fix_makes_no_edit_when_the_violation_has_low_confidence(fake_settings):
    class LowConfidenceDetector(ShapeDetector):
        def detect(self, image, nouns):
            return [detection._replace(score=0.75) for detection in super().detect(image, nouns)]

    result = redraft.fix(
        draw_apples(1),
        "no apples",
        **fake_settings | {"detector": LowConfidenceDetector(), "judge": FixedJudge(0.5)},
    )
    assert (result.status, result.stop_reason, result.changed) == ("unmet", "cannot_repair", None)


def test_fix_repairs_one_violation_when_another_is_unrepairable(fake_settings):
    result = redraft.fix(draw_apples(3), "two apples and a dog", **fake_settings)
    assert [finding.status for finding in result.findings] == ["met", "unmet"]
    assert "no whole dog to copy" in result.notes[0]


def test_fix_preserves_the_source_file_and_its_run_is_movable(fake_settings, tmp_path):
    path = tmp_path / "my photo.png"
    draw_apples(3).save(path)
    original_bytes = path.read_bytes()
    result = redraft.fix(path, "two apples", **fake_settings)
    assert path.read_bytes() == original_bytes
    assert json.loads((result.run_dir / "run.json").read_text())["format"] == 2
    reopened = redraft.open_run(shutil.move(result.run_dir, tmp_path / "moved"))
    assert reopened.findings == result.findings
    assert detect_nouns(reopened.image) == ["apple", "apple"]


def test_graph_repairs_without_a_checkpointer(fake_settings):
    output = graph.invoke({"prompt": "two apples"}, context=fake_settings)
    assert output["status"] == "met" and detect_nouns(output["best_image"]) == ["apple", "apple"]
    assert all(route.reason for route in output["result"].routes)


def test_api_rejects_invalid_requests_before_generating(fake_settings):
    apple_only_settings = fake_settings | {"generator": ScriptedGenerator(nouns=["apple"])}
    with pytest.raises(InputError, match="empty"):
        redraft.generate("  ", **fake_settings)
    with pytest.raises(InputError, match=r"no image at nowhere\.png"):
        redraft.fix("nowhere.png", "an apple", **fake_settings)
    with pytest.raises(InputError, match=r"Unknown setting `round`\. Try: rounds"):
        redraft.generate("an apple", round=2, **fake_settings)
    with pytest.raises(InputError, match=r"cannot generate 'dog'.*only: apple"):
        redraft.generate("a dog", **apple_only_settings)
    with pytest.raises(InputError, match="strategy=tir regenerates"):
        redraft.fix(draw_apples(1), "an apple", strategy="tir", **fake_settings)
    with pytest.raises(ContradictionError):
        redraft.generate("a cat left of a dog and the dog left of the cat", **fake_settings)
    assert not fake_settings["generator"].drawings and not list(fake_settings["out"].iterdir())


def test_generate_edits_the_latest_image_when_the_best_is_not_editable(fake_settings):
    # A size that the other image does not have, so that the detector can tell them apart.
    low_confidence_image = draw_apples(2, "blue").resize((320, 320))

    class SelectiveDetector(ShapeDetector):
        def detect(self, image, nouns):
            detections = super().detect(image, nouns)
            return (
                [detection._replace(score=0.7) for detection in detections]
                if image.tobytes() == low_confidence_image.tobytes()
                else detections
            )

    overrides = {"detector": SelectiveDetector(), "judge": "none"}
    generator = ScriptedGenerator(low_confidence_image, draw_apples(3))
    result = redraft.generate("two apples", **fake_settings | overrides | {"generator": generator})
    assert (list_actions(result), result.status) == (["rewrite", "edit"], "met")


def test_tir_keeps_a_successful_prompt_and_never_repeats_a_failed_one(fake_settings):
    def collect_prompts(image):
        generator = ScriptedGenerator(image)
        redraft.generate("two apples", strategy="tir", **fake_settings | {"generator": generator})
        return {drawing.prompt for drawing in generator.drawings}

    assert (len(collect_prompts(draw_apples(2))), len(collect_prompts(draw_apples(3)))) == (1, 4)
