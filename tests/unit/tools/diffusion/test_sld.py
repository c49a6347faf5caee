"""The mechanics of SLD's latent operations. Random weights say nothing about image quality."""

import numpy as np
import pytest
import torch
from PIL import Image

from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import diff_layouts
from redraft.tools.diffusion import inversion
from redraft.tools.diffusion.editor import LatentEditor
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.diffusion.layers import Layer, flatten_layers
from redraft.tools.diffusion.sld import build_final_prompt
from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.roles import Detection
from tests.support import tiny_pipelines as tiny

IMAGE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8))
CAT = SceneObject(id=1, noun="cat", box=Box.of(10, 10, 50, 50))
DOG = SceneObject(id=2, noun="dog", box=Box.of(70, 40, 110, 80))
LAYOUT = Layout(width=120, height=90, things=[CAT])
TARGETS = {
    "delete": LAYOUT.remove_object(CAT),
    "move": LAYOUT.upsert_object(CAT.replace_fields(box=DOG.box)),
    "add": LAYOUT.upsert_object(DOG),
    "replace": LAYOUT.upsert_object(CAT.replace_fields(noun="dog")),
    "change": LAYOUT.upsert_object(CAT.replace_fields(attributes={"red": 1.0})),
}


def create_mask(box, size=(64, 64)):
    mask = Image.new("1", size)
    mask.paste(1, box.pixel_xyxy)
    return np.asarray(mask)


class FakeBoxBackend:
    """Detects every noun at one fixed box, and segments each box as a rectangle."""

    def __init__(self, score=0.9):
        self.score = score

    def detect(self, image, nouns):
        return [Detection(noun, Box.of(8, 8, 40, 40), self.score) for noun in nouns]

    def segment(self, image, boxes):
        return [create_mask(box, image.size) for box in boxes]


def create_editor(create_pipeline, model_directory):
    return LatentEditor(DiffusionGenerator(tiny.save_model(create_pipeline, model_directory)))


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    return create_editor(tiny.create_sd_zero_snr, tmp_path_factory.mktemp("model"))


def count_denoiser_passes(editor, target, detector=None):
    with track_usage(UsageTracker()) as tracker:
        operations = diff_layouts(LAYOUT, target)
        image = editor.recompose_image(
            IMAGE, operations, target, FakeBoxBackend(), 0, detector=detector or FakeBoxBackend()
        )
    assert image.size == IMAGE.size
    assert np.asarray(image).std() > 0
    return tracker.cost.denoiser_passes


@pytest.mark.parametrize(
    ("kind", "passes"),
    [("delete", 200), ("move", 300), ("add", 300), ("replace", 300), ("change", 472)],
)
def test_recompose_image_uses_paper_pass_counts(editor, kind, passes):
    assert count_denoiser_passes(editor, TARGETS[kind]) == passes


def test_recompose_image_inverts_sdxl(tmp_path):
    assert (
        count_denoiser_passes(create_editor(tiny.create_sdxl, tmp_path), TARGETS["delete"]) == 200
    )


def test_recompose_image_uses_forward_noising_for_flow_model(tmp_path):
    editor = create_editor(tiny.create_klein, tmp_path)
    passes = {kind: count_denoiser_passes(editor, target) for kind, target in TARGETS.items()}
    assert passes == {"delete": 4, "move": 4, "add": 8, "replace": 8, "change": 8}


def test_recompose_image_raises_when_object_is_not_detected(tmp_path):
    with pytest.raises(CannotEditError, match="no detectable dog"):
        count_denoiser_passes(
            create_editor(tiny.create_schnell, tmp_path), TARGETS["add"], FakeBoxBackend(score=0.1)
        )


def test_merge_layers_freezes_layers_for_half_the_steps(editor):
    model = editor.generator.model
    canvas, large, small = (IMAGE.rotate(angle).resize((64, 64)) for angle in (0, 90, 180))
    layers = [
        Layer(small, create_mask(Box.of(0, 0, 8, 8))),
        Layer(large, create_mask(Box.of(0, 0, 32, 32))),
    ]
    inpaint_mask = create_mask(Box.of(16, 0, 64, 8))
    inputs = []
    with model.denoiser.register_forward_pre_hook(lambda _, args: inputs.append(args[0][0])):
        inversion.Inversion(model, (64, 64), 0, "").merge_layers(
            canvas, layers, inpaint_mask, "a cat"
        )

    *inversions, final = torch.stack(inputs).split(50)
    # Step n of the final pass starts as far from the clean latent as step 50 - n of an inversion.
    equal = [(final[1:] == trajectory.flip(0)[:-1]).all(1) for trajectory in inversions]
    source_index = sum(number * is_equal for number, is_equal in enumerate(equal, 1))
    expected = torch.ones(8, 8, dtype=torch.long)
    expected[0, 4:] = 0  # The part of `inpaint_mask` that no layer covers.
    expected[:4, :4] = 3
    expected[0, 0] = 2  # The small layer is on top, although it is listed first.
    assert (source_index[:25] == expected).all()
    assert not source_index[25:].any()


@pytest.mark.parametrize("create_pipeline", [tiny.create_sd, tiny.create_sd_zero_snr])
def test_merge_layers_reconstructs_inverted_latents(tmp_path, create_pipeline, monkeypatch):
    model = create_editor(create_pipeline, tmp_path).generator.model
    inputs = []

    def predict_ideal_noise(_, arguments, __):
        """Return the exact denoiser output for standard normal latents."""
        latents, timestep = arguments[:2]
        inputs.append(latents[0])
        schedule = model.pipeline.scheduler
        noise = (1 - schedule.alphas_cumprod[timestep]) ** 0.5 * latents
        return (noise * (schedule.config.prediction_type == "epsilon"),)

    monkeypatch.setattr(inversion, "FROZEN_STEPS", 0)
    model.denoiser.register_forward_hook(predict_ideal_noise)
    inversion.Inversion(model, (64, 64), 0, "").merge_layers(
        IMAGE, [], np.zeros((90, 120), bool), ""
    )
    after_first_inversion_step, before_last_denoising_step = inputs[1], inputs[-1]
    assert (
        before_last_denoising_step - after_first_inversion_step
    ).norm() < 0.1 * after_first_inversion_step.norm()


def test_transform_to_box_centers_layer_and_keeps_aspect_ratio():
    source_box, target_box = Box.of(4, 4, 14, 24), Box.of(20, 20, 60, 60)
    blue, red = (Image.new("RGB", (64, 64), color) for color in ("blue", "red"))
    layer = Layer(red, create_mask(source_box)).transform_to_box(source_box, target_box, blue)
    assert (layer.mask == create_mask(Box.of(30, 20, 50, 60))).all()
    assert layer.image.getpixel((0, 0)) == blue.getpixel((0, 0))
    assert ((np.asarray(flatten_layers(blue, [layer]))[..., 0] == 255) == layer.mask).all()


def test_build_final_prompt_lists_objects_only_when_mask_is_empty():
    red = CAT.replace_fields(attributes={"red": 0.9})
    target = LAYOUT.replace_fields(
        things=[red, red.replace_fields(id=3), DOG, DOG.replace_fields(id=4, score=0.2)]
    )
    assert build_final_prompt(target, np.zeros((9, 9), bool)) == "two red cats and one dog"
    assert build_final_prompt(target, np.eye(9, dtype=bool)) == "an empty scene"
