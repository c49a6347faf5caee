"""Loading, LoRAs, threads, limits and failures of the diffusers generator."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from unittest.mock import Mock

import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from redraft.errors import InputError, ModelError, OutOfMemoryError, StoppedError
from redraft.tools.diffusion import single_file
from redraft.tools.diffusion.config import Lora
from redraft.tools.diffusion.editor import LatentEditor
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.meter import UsageTracker, track_usage, watch_cancellation
from redraft.tools.roles import Drawing
from tests.support import tiny_pipelines as tiny
from tests.support.tiny_pipelines import create_patch

CAT_DRAWING = Drawing("a cat", seed=3, steps=2)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    model = tmp_path_factory.mktemp("model")
    return tiny.save_model(
        tiny.create_sd_zero_snr, model, steps=3, guidance=1, edit_steps=4, edit_guidance=2
    )


@pytest.fixture
def generator(model_directory):
    return DiffusionGenerator(model_directory)


@pytest.fixture
def unloaded_directory(model_directory, tmp_path):
    """A copy of the model that is not in the model cache."""
    return Path(shutil.copytree(model_directory, tmp_path / "copy"))


def test_generator_imports_torch_lazily_and_prints_nothing(model_directory):
    script = f"""
import sys, numpy
from redraft.tools.diffusion.editor import DiffusionGenerator, LatentEditor, Patch
from redraft.tools.roles import Drawing
editor = LatentEditor(DiffusionGenerator({model_directory!r}))
assert editor.capabilities.size == 64 and "torch" not in sys.modules
image = editor.generator.generate(Drawing("a very long prompt " * 20, 0))
editor.blend(Patch(image, numpy.ones((64, 64), bool), "a cat", 0))
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


def test_generate_uses_steps_and_guidance_from_config(generator):
    with track_usage(UsageTracker()) as generation:
        generator.generate(Drawing("a cat", 0))
    with track_usage(UsageTracker()) as inpainting:
        LatentEditor(generator).blend(create_patch())
    assert generation.cost.denoiser_passes == 3
    assert inpainting.cost.denoiser_passes == 2 * 2 + 2
    assert generation.cost.model_seconds > 0


def test_capabilities_has_native_size_after_loading(unloaded_directory):
    (unloaded_directory / "redraft.json").unlink()
    assert DiffusionGenerator(str(unloaded_directory)).capabilities.size is None
    assert DiffusionGenerator(str(unloaded_directory)).generate(CAT_DRAWING).size == (64, 64)
    assert DiffusionGenerator(str(unloaded_directory)).capabilities.size == 64


@pytest.mark.parametrize(
    ("requested_size", "expected_latent_shape"), [((80, 48), (6, 10)), ((4096, 4096), (12, 12))]
)
def test_generate_clamps_working_size_near_native_size(
    unloaded_directory, requested_size, expected_latent_shape
):
    (unloaded_directory / "redraft.json").unlink()
    generator = DiffusionGenerator(str(unloaded_directory))
    shapes = set()
    generator.model.denoiser.register_forward_pre_hook(
        lambda _, args: shapes.add(args[0].shape[2:])
    )
    assert (
        generator.generate(Drawing("a cat", 0, size=requested_size, steps=1)).size == requested_size
    )
    assert shapes == {expected_latent_shape}


def test_generate_loads_once_and_is_deterministic_across_threads(unloaded_directory):
    def generate_and_inpaint(seed):
        generator = DiffusionGenerator(str(unloaded_directory))
        image = generator.generate(Drawing("a cat", seed))
        return (
            generator.model,
            image,
            LatentEditor(generator).blend(create_patch(image=image, seed=seed)),
        )

    with ThreadPoolExecutor(8) as pool:
        threaded_results = list(pool.map(generate_and_inpaint, range(8)))
    assert threaded_results == [generate_and_inpaint(seed) for seed in range(8)]
    assert len({image.tobytes() for _, image, _ in threaded_results}) == 8


def test_generate_stops_at_next_step_when_cancelled(generator):
    before = generator.generate(CAT_DRAWING)
    event = Event()
    with (
        generator.model.denoiser.register_forward_hook(lambda *_: event.set()),
        watch_cancellation(event),
        track_usage(UsageTracker()) as tracker,
        pytest.raises(StoppedError),
    ):
        generator.generate(Drawing("a cat", 0, steps=20))
    assert tracker.cost.denoiser_passes == 1
    assert generator.generate(CAT_DRAWING) == before


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")]
)
def test_generate_raises_out_of_memory_error_with_advice(generator, error):
    hook = generator.model.denoiser.register_forward_pre_hook(Mock(side_effect=error))
    with hook, pytest.raises(OutOfMemoryError, match=r"Memory ran out.*lower `size`"):
        generator.generate(CAT_DRAWING)


@pytest.mark.parametrize("create_pipeline", [tiny.create_sdxl, tiny.create_klein])
def test_generate_and_blend_are_unchanged_by_cpu_offload_in_bfloat16(
    tmp_path, monkeypatch, create_pipeline
):
    monkeypatch.setattr("redraft.tools.diffusion.model.select_dtype", lambda _: torch.bfloat16)
    generator = DiffusionGenerator(
        tiny.save_model(create_pipeline, tmp_path, edit_steps=2), device="cpu"
    )
    editor = LatentEditor(generator)
    baseline = generator.generate(CAT_DRAWING), editor.blend(create_patch())
    generator.model.pipeline.enable_model_cpu_offload(device="cpu")
    assert (generator.generate(CAT_DRAWING), editor.blend(create_patch())) == baseline
    assert generator.model.denoiser.dtype == torch.bfloat16


def test_add_trigger_words_applies_once_to_generation_and_inpainting(model_directory, generator):
    triggered = DiffusionGenerator(model_directory, trigger_words="ink, zwx style")
    full_prompt = "ink, zwx style, a pink cat"
    assert (
        triggered.add_trigger_words("a pink cat")
        == triggered.add_trigger_words(full_prompt)
        == full_prompt
    )
    assert triggered.count_tokens("a pink cat") == generator.count_tokens(full_prompt)
    assert triggered.generate(Drawing("a pink cat", 0)) == generator.generate(
        Drawing(full_prompt, 0)
    )
    edited = LatentEditor(triggered).blend(create_patch(prompt="a pink cat"))
    assert edited == LatentEditor(generator).blend(create_patch(prompt=full_prompt))
    assert edited != LatentEditor(generator).blend(create_patch(prompt="a pink cat"))


def write_lora(file, layer, width):
    torch.manual_seed(1)
    down, up = torch.randn(2, width), torch.randn(width, 2)
    save_file({f"{layer}.lora_A.weight": down, f"{layer}.lora_B.weight": up}, file)
    return str(file)


UNET_LAYER = "unet.mid_block.attentions.0.transformer_blocks.0.attn1.to_v"


@pytest.mark.parametrize(
    ("create_pipeline", "layer", "width"),
    [
        (tiny.create_sd, UNET_LAYER, 8),
        (tiny.create_klein, "transformer.transformer_blocks.0.attn.to_v", 16),
    ],
)
def test_lora_changes_generation_and_inpainting_by_weight(tmp_path, create_pipeline, layer, width):
    model = tiny.save_model(create_pipeline, tmp_path / "model", edit_steps=2)
    lora = write_lora(tmp_path / "ink.safetensors", layer, width)

    def generate_and_inpaint(*loras):
        generator = DiffusionGenerator(model, loras)
        return generator.generate(CAT_DRAWING), LatentEditor(generator).blend(create_patch())

    baseline, styled = generate_and_inpaint(), generate_and_inpaint(f"{lora}:0", f"{lora}:2")
    assert generate_and_inpaint(f"{lora}:0") == baseline
    assert all(expected != actual for expected, actual in zip(baseline, styled, strict=True))


@pytest.mark.parametrize("defect", ["missing", "damaged", "other family", "other width"])
def test_load_pipeline_raises_when_lora_is_unusable(model_directory, tmp_path, defect):
    file = tmp_path / "ink.safetensors"
    if defect == "damaged":
        file.write_text("<html>Sign in to download</html>")
    elif defect == "other family":
        write_lora(file, "transformer.transformer_blocks.0.attn.to_v", 8)
    elif defect == "other width":
        write_lora(file, UNET_LAYER, 5)
    with pytest.raises(ModelError, match=r"Cannot load the LoRA .*ink\.safetensors"):
        DiffusionGenerator(model_directory, [str(file)]).generate(CAT_DRAWING)


@pytest.mark.parametrize(
    ("text", "lora"),
    [
        ("maker/ink", Lora("maker/ink", 1)),
        ("ink.safetensors:-0.5", Lora("ink.safetensors", -0.5)),
        (r"C:\ink.safetensors", Lora(r"C:\ink.safetensors", 1)),
    ],
)
def test_parse_returns_lora_name_and_weight(text, lora):
    assert Lora.parse(text) == lora


@pytest.mark.parametrize("text", ["", ":1", "ink:nan"])
def test_parse_raises_when_lora_is_malformed(text):
    with pytest.raises(InputError, match="NAME:WEIGHT"):
        DiffusionGenerator("maker/model", [text])


@pytest.mark.parametrize(
    ("create_pipeline", "get_weights", "components"),
    [
        (tiny.create_sd, tiny.convert_to_original_weights, ["unet", "vae", "text_encoder"]),
        (tiny.create_schnell, lambda pipeline: pipeline.transformer.state_dict(), ["transformer"]),
    ],
)
def test_load_pipeline_gives_same_image_from_single_file(
    tmp_path, create_pipeline, get_weights, components
):
    baseline = DiffusionGenerator(tiny.save_model(create_pipeline, tmp_path))
    expected = baseline.generate(CAT_DRAWING)
    file = tmp_path / "model.safetensors"
    save_file(get_weights(baseline.model.pipeline), file)
    for component in components:
        next((tmp_path / component).glob("*.safetensors")).unlink()
    (tmp_path / "redraft.json").rename(tmp_path / "model.redraft.json")
    assert DiffusionGenerator(str(file)).generate(CAT_DRAWING) == expected


FLUX_2_KEY = "single_stream_modulation.lin.weight"


@pytest.mark.parametrize(
    ("name", "sizes", "expected_base"),
    [
        ("a", {"model.diffusion_model.input_blocks.0.0.weight": 1}, "stable-diffusion-v1-5"),
        ("a", {FLUX_2_KEY: 1, "img_in.weight": 3072}, "FLUX.2-klein-4B"),
        ("a-base", {FLUX_2_KEY: 1, "img_in.weight": 4096}, "FLUX.2-klein-base-9B"),
        ("a", {FLUX_2_KEY: 1, "guidance_in.in_layer.weight": 1}, "FLUX.2-dev"),
        ("a", {"transformer_blocks.0.img_mod.1.weight": 1}, "Qwen-Image"),
        ("a-edit", {"transformer_blocks.0.img_mod.1.weight": 1}, "Qwen-Image-Edit-2509"),
    ],
)
def test_infer_base_model_returns_hub_id(tmp_path, name, sizes, expected_base):
    file = tmp_path / f"{name}.safetensors"
    save_file({key: torch.zeros(size, 4) for key, size in sizes.items()}, file)
    assert single_file.infer_base_model(file).endswith(f"/{expected_base}")


def test_load_pipeline_raises_when_file_is_not_a_model(tmp_path):
    file = tmp_path / "model.safetensors"
    generator = DiffusionGenerator(str(file))
    with pytest.raises(InputError, match="Model not found"):
        generator.generate(CAT_DRAWING)
    file.write_text("<html>Sign in to download</html>")
    with pytest.raises(ModelError, match=r"model\.safetensors"):
        generator.generate(CAT_DRAWING)
    write_lora(file, UNET_LAYER, 8)
    with pytest.raises(InputError, match="goes in `loras`"):
        generator.generate(CAT_DRAWING)
    with pytest.raises(ModelError, match=r"model_index\.json"):
        DiffusionGenerator(str(tmp_path)).generate(CAT_DRAWING)


@pytest.mark.parametrize("text", ["{", json.dumps({"steps": 0}), json.dumps({"stpes": 4})])
def test_read_config_raises_when_config_is_invalid(tmp_path, text):
    (tmp_path / "redraft.json").write_text(text)
    with pytest.raises(InputError, match=r"model configuration .*redraft\.json"):
        DiffusionGenerator(str(tmp_path))


@pytest.mark.parametrize("name", ["sd-turbo", "sd-lightning-2step", "sd-lcm", "sd-tcd"])
def test_inpaint_pipeline_uses_scheduler_of_distilled_unet(unloaded_directory, name):
    (unloaded_directory / "redraft.json").unlink()
    generator = DiffusionGenerator(
        str(unloaded_directory.rename(unloaded_directory.with_name(name)))
    )
    with track_usage(UsageTracker()) as tracker:
        LatentEditor(generator).blend(create_patch(image=generator.generate(Drawing("a cat", 0))))
    model = generator.model
    assert tracker.cost.denoiser_passes == 2 * model.sampling.steps <= 8
    assert type(model.inpaint_pipeline.scheduler).__name__ == model.sampling.scheduler


def test_generate_wraps_a_seed_above_64_bits(generator):
    assert generator.generate(Drawing("a cat", 2**64 + 3, steps=2)) == generator.generate(
        CAT_DRAWING
    )


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [(torch.nan, "NaN or infinite"), (-1, "values are all 0"), (0, "values are all 128")],
)
def test_run_pipeline_raises_when_the_output_is_degenerate(generator, value, expected_message):
    decoder = generator.model.pipeline.vae.decoder
    with decoder.register_forward_hook(lambda _, args, output: torch.full_like(output, value)):
        with pytest.raises(ModelError, match=expected_message):
            generator.generate(CAT_DRAWING)
        with pytest.raises(ModelError, match=expected_message):
            LatentEditor(generator).blend(create_patch(image=Image.new("RGB", (64, 64), "ivory")))


def test_run_pipeline_raises_when_the_safety_checker_blocks_the_output(generator, monkeypatch):
    monkeypatch.setattr(
        generator.model.pipeline, "run_safety_checker", lambda image, *_: (image, [True])
    )
    with pytest.raises(ModelError, match="safety checker"):
        generator.generate(CAT_DRAWING)


@pytest.mark.parametrize(
    ("create_pipeline", "expected_dtype"),
    [(tiny.create_z_image, torch.bfloat16), (tiny.create_sd, torch.float16)],
)
def test_model_avoids_float16_only_for_a_family_that_overflows(
    tmp_path, monkeypatch, create_pipeline, expected_dtype
):
    monkeypatch.setattr("redraft.tools.diffusion.model.select_dtype", lambda _: torch.float16)
    generator = DiffusionGenerator(tiny.save_model(create_pipeline, tmp_path))
    assert generator.model.denoiser.dtype == expected_dtype
