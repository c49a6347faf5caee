"""Instruction editing through each family's real pipeline class."""

import json
from functools import cache

import pytest
from PIL import Image

import redraft
from redraft.errors import InputError, ModelError
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.registry import BackendSet
from redraft.tools.roles import Drawing, EditRequest
from tests.support import tiny_pipelines as tiny
from tests.support.synthetic_images import draw_apples

# Denoiser forward passes for two steps.
EXPECTED_PASSES = {"klein": 2, "kontext": 2, "qwen_edit": 4, "first_qwen_edit": 4, "pix2pix": 9}
IMAGE = tiny.create_patch((75, 41)).image


@pytest.fixture(scope="module")
def get_model_directory(tmp_path_factory):
    return cache(
        lambda family: tiny.save_model(
            getattr(tiny, f"create_{family}"), tmp_path_factory.mktemp("model"), steps=2
        )
    )


@pytest.fixture(autouse=True)
def small_qwen_reference(monkeypatch):
    """The pipelines scale the input to 1 megapixel, which takes seconds even with tiny weights."""
    module = "diffusers.pipelines.qwenimage.pipeline_qwenimage_edit"
    monkeypatch.setattr(f"{module}.calculate_dimensions", lambda *_: (96, 64, None))
    monkeypatch.setattr(f"{module}_plus.calculate_dimensions", lambda *_: (96, 64))


@pytest.mark.parametrize("family", EXPECTED_PASSES)
def test_edit_image_depends_on_the_image_and_the_instruction(get_model_directory, family):
    editor = BackendSet({"editor": get_model_directory(family)}).get_editor(True)
    with track_usage(UsageTracker()) as tracker:
        output = editor.edit_image(EditRequest(IMAGE, "add a cat", 0))
    assert (output.mode, output.size) == ("RGB", IMAGE.size)
    assert tracker.cost.denoiser_passes == EXPECTED_PASSES[family]
    assert output != editor.edit_image(EditRequest(IMAGE, "remove the zebu", 0))
    assert output != editor.edit_image(EditRequest(IMAGE.rotate(180), "add a cat", 0))


@pytest.mark.parametrize("family", ["klein", "kontext"])
@pytest.mark.parametrize("size", [(1, 1), (900, 100), (60, 200)])
def test_edit_image_gives_the_reference_and_the_output_one_size(get_model_directory, family, size):
    editor = BackendSet({"editor": get_model_directory(family)}).get_editor(True)
    vae, shapes = editor.generator.model.pipeline.vae, []
    with (
        vae.encoder.register_forward_pre_hook(lambda _, args: shapes.append(args[0].shape)),
        vae.decoder.register_forward_hook(lambda _, args, output: shapes.append(output.shape)),
    ):
        assert editor.edit_image(EditRequest(Image.new("RGB", size), "add a cat", 0)).size == size
    reference_shape, output_shape = shapes
    assert reference_shape == output_shape


def test_edit_image_lets_qwen_select_the_size_when_none_is_declared(tmp_path):
    directory = tiny.save_model(tiny.create_qwen_edit, tmp_path, steps=2, capabilities={})
    editor, shapes = BackendSet({"editor": directory}).get_editor(True), set()
    editor.generator.model.denoiser.register_forward_pre_hook(
        lambda _, args, kwargs: shapes.update(kwargs["img_shapes"][0]), with_kwargs=True
    )
    assert editor.edit_image(EditRequest(IMAGE, "add a cat", 0)).size == IMAGE.size
    assert shapes == {(1, 4, 6)}


def test_get_editor_shares_the_weights_of_the_generator(get_model_directory):
    backends = BackendSet({"generator": get_model_directory("klein")}, preset="local")
    assert backends.get_editor(True).generator.model is backends.generator.model


def test_generate_runs_kontext_and_rejects_a_model_that_only_edits(get_model_directory):
    assert DiffusionGenerator(get_model_directory("kontext")).generate(Drawing("a", 0)).width == 64
    with pytest.raises(ModelError, match="only edits"):
        DiffusionGenerator(get_model_directory("qwen_edit")).generate(Drawing("a cat", 0))


def write_model_index(directory, class_name):
    (directory / "model_index.json").write_text(json.dumps({"_class_name": class_name}))
    return str(directory)


@pytest.mark.parametrize(
    ("class_name", "expected_editor"),
    [
        ("Flux2KleinPipeline", "InpaintingInstructionEditor"),
        ("FluxKontextPipeline", "DiffusionInstructionEditor"),
        ("StableDiffusionXLPipeline", "LatentEditor"),
        ("ChromaPipeline", "PatchMatchEditor"),
    ],
)
def test_get_editor_selects_the_local_editor_without_loading_weights(
    tmp_path, class_name, expected_editor
):
    backends = BackendSet({"generator": write_model_index(tmp_path, class_name)}, preset="local")
    assert type(backends.get_editor(True)).__name__ == expected_editor


def test_get_editor_raises_when_a_chosen_instruction_editor_is_unsupported(tmp_path):
    generator = write_model_index(tmp_path, "StableDiffusionXLPipeline")
    with pytest.raises(InputError, match=r"editor=latent.*FLUX\.1 Kontext"):
        BackendSet({"generator": generator, "editor": "instruction"}).get_editor(True)


def test_edit_keeps_the_image_when_the_model_returns_noise(get_model_directory, fake_settings):
    image, settings = draw_apples(3), fake_settings | {"preset": "local", "chat": "none"}
    settings |= {"generator": get_model_directory("klein"), "editor": None, "rounds": 1}
    result = redraft.edit(image, "replace the left apple with a pear", **settings)
    assert result.cost.denoiser_passes > 0
    assert result.status != "met"
    assert Image.open(result.image).tobytes() == image.tobytes()
