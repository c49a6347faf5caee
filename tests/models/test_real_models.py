"""The light preset, with its real weights."""

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import redraft
from redraft.imaging.masks import dilate_mask
from redraft.scene.box import Box
from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.sam import SamSegmenter
from tests.support.synthetic_images import compute_foreground_mask, draw_scene

pytestmark = pytest.mark.models
SAM2_NAME = "facebook/sam2.1-hiera-tiny"


@pytest.fixture
def light_settings(tmp_path):
    return {"preset": "light", "out": tmp_path}


def test_generate_meets_prompt_reproducibly_with_builtin_model(light_settings):
    prompt = "two red apples and one blue star"
    first, second = (redraft.generate(prompt, seed=3, **light_settings) for _ in range(2))
    assert first.status == "met" and first.cost.denoiser_passes > 0
    assert first.image.read_bytes() == second.image.read_bytes()


@pytest.mark.parametrize(
    "instruction",
    ["remove the star", "swap the apple and the star", "make the apple green", "add a balloon"],
)
def test_edit_changes_only_masked_pixels_with_latent_editor(light_settings, instruction):
    from redraft.tools.diffusion.editor import LatentEditor
    from redraft.tools.diffusion.generator import DiffusionGenerator
    from redraft.tools.presets import BUILTIN_MODEL_DIRECTORY

    generated = redraft.generate("one red apple left of one blue star", **light_settings)
    # The proxy declares no capabilities, so the builtin model may edit an input file.
    generator = DiffusionGenerator(str(BUILTIN_MODEL_DIRECTORY))
    proxy = type("Trusted", (), {"generate": staticmethod(generator.generate)})()
    backends = {"generator": proxy, "editor": LatentEditor(generator)}
    result = redraft.edit(generated.image, instruction, **light_settings | backends)
    is_changed = (
        np.asarray(Image.open(result.image)) != np.asarray(Image.open(generated.image))
    ).any(2)
    assert result.status == "met"
    assert result.cost.denoiser_passes > 0
    if "green" in instruction:
        # Recoloring inpaints nothing. In an input image, only its seams are denoised.
        assert result.cost.denoiser_passes == 1
    assert not (is_changed & ~np.asarray(Image.open(result.changed))).any()


def test_generate_labels_star_correctly_among_apples(light_settings):
    result = redraft.generate("four red apples and a blue star", rounds=0, **light_settings)
    assert sorted(scene_object.noun for scene_object in result.first.layout.likely) == [
        *["apple"] * 3,
        "star",
    ]


def test_check_reuses_detector_pass_for_second_prompt(light_settings):
    photo = Image.fromarray(data.chelsea())
    assert redraft.check(photo, "a cat and no bicycles", **light_settings).status == "met"
    repeated = redraft.check(photo, "two buses", **light_settings)
    assert (repeated.status, repeated.cost.detector_passes) == ("unmet", 0)


def test_check_localizes_object_in_corner_of_wide_image(light_settings):
    image = Image.new("RGB", (1920, 1080), "gray")
    image.paste(Image.fromarray(data.chelsea()), (1420, 740))
    (cat,) = redraft.check(image, "a cat", **light_settings).first.layout.likely
    assert cat.box.compute_iou(Box.of(1420, 740, 1871, 1040)) > 0.6


def test_check_separates_true_and_false_open_claims(light_settings):
    photo = Image.fromarray(data.coffee())
    assert redraft.check(photo, "a cup on a beach", **light_settings).findings[-1].status == "unmet"
    assert redraft.check(photo, "a cup in a cafe", **light_settings).status == "met"


def test_sam_segmenter_matches_outline_and_loads_pth_checkpoint(tmp_path):
    from segment_anything import sam_model_registry

    image, box = (
        draw_scene(("apple", "red", 200, 90), size=(320, 200), radius=40),
        Box.from_center(200.5, 90, 81, 81),
    )
    (mask,) = SamSegmenter("facebook/sam-vit-base", "cpu").segment(image, [box])
    expected_mask = compute_foreground_mask(image)
    assert (mask & expected_mask).sum() / (mask | expected_mask).sum() > 0.93
    # Stripes and speckles would lengthen the outline.
    assert (mask & dilate_mask(~mask, 1)).sum() < 1.15 * (
        expected_mask & dilate_mask(~expected_mask, 1)
    ).sum()

    torch.save(sam_model_registry["vit_b"]().half().state_dict(), tmp_path / "sam.pth")
    (mask,) = SamSegmenter(str(tmp_path / "sam.pth"), "cpu").segment(image, [box])
    assert mask.shape == (200, 320) and not mask[:, :100].any()


def test_sam2_segmenter_matches_outline_in_a_wide_image():
    image = draw_scene(("apple", "red", 200, 90), size=(320, 200), radius=40)
    (mask,) = SamSegmenter(SAM2_NAME, "cpu").segment(image, [Box.from_center(200.5, 90, 81, 81)])
    expected_mask = compute_foreground_mask(image)
    assert (mask & expected_mask).sum() / (mask | expected_mask).sum() > 0.93


def test_sam_segmenter_excludes_background_behind_thin_object():
    photo, tripod = Image.fromarray(data.camera()).convert("RGB"), Box.of(207, 178, 420, 512)
    (mask,) = SamSegmenter(SAM2_NAME, "cpu").segment(photo, [tripod])
    assert 0.03 < mask.sum() / tripod.area < 0.3


def test_logit_judge_counts_consistently_with_cached_encoding():
    from redraft.tools.logit_judge import LogitJudge

    judge, pair = LogitJudge("HuggingFaceTB/SmolVLM-256M-Instruct"), Image.new("RGB", (902, 300))
    for left in (0, 451):
        pair.paste(Image.fromarray(data.chelsea()), (left, 0))
    first, repeated = (judge.count(pair, "cat") for _ in range(2))
    single = judge.count(Image.fromarray(data.chelsea()), "cat")
    assert np.argmax(single) == 1 and first[2] > 2 * single[2]
    assert repeated == pytest.approx(first, abs=0.02)


def test_edit_keeps_coffee_color_when_recoloring_cup(light_settings):
    result = redraft.edit(Image.fromarray(data.coffee()), "make the cup blue", **light_settings)
    edited = np.asarray(Image.open(result.run_dir / result.rounds[0].image))
    assert (edited[130:160, 250:330] == data.coffee()[130:160, 250:330]).all()


def test_sam_segmenter_runs_the_model_on_a_small_uniform_crop():
    crop = draw_scene(("apple", "red", 100, 100), size=(256, 256), radius=50)
    with track_usage(UsageTracker()) as tracker:
        SamSegmenter("facebook/sam-vit-base", "cpu").segment(crop, [Box.of(50, 50, 151, 151)])
    assert tracker.cost.segmenter_passes == 1
