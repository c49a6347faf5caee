"""Generation and inpainting through each family's real pipeline classes."""

from functools import cache, partial
from math import prod

import numpy as np
import pytest
import torch
from PIL import Image

from redraft.errors import CannotEditError, ModelError
from redraft.tools.diffusion.editor import LatentEditor
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.diffusion.inpainting import FROZEN_STEP_FRACTION
from redraft.tools.diffusion.resolution import compute_working_size
from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.roles import Drawing
from tests.support import tiny_pipelines as tiny
from tests.support.tiny_pipelines import create_patch

# Denoiser forward passes: (two-step generation, inpainting).
EXPECTED_PASSES = {
    "sd": (6, 23),  # PNDM repeats its first step.
    "sd_zero_snr": (4, 23),
    "sdxl": (4, 23),
    "sd3": (4, 30),
    "flux": (2, 20),
    "schnell": (2, 4),
    "klein": (2, 4),
    "z_image": (4, 56),
    "qwen_image": (4, 56),
}


@pytest.fixture(scope="module")
def get_generator(tmp_path_factory):
    @cache
    def create_generator(family):
        model_directory = tiny.save_model(
            getattr(tiny, f"create_{family}"), tmp_path_factory.mktemp("model")
        )
        return DiffusionGenerator(model_directory)

    return create_generator


@pytest.mark.parametrize("family", EXPECTED_PASSES)
def test_generate_returns_requested_size_and_counts_passes(get_generator, family):
    drawing = Drawing("a cat", seed=1, size=(75, 41), steps=2, negative_prompt="dogs")
    with track_usage(UsageTracker()) as tracker:
        image = get_generator(family).generate(drawing)
    assert (image.size, image.mode) == ((75, 41), "RGB")
    assert np.asarray(image).std() > 0
    assert tracker.cost.denoiser_passes == EXPECTED_PASSES[family][0]


def record_latents(generator, request, monkeypatch):
    """Inpaint `request`, and return the latents after each step and the cost."""
    latents_by_step = []
    run_pipeline = generator.model.run_pipeline

    def run_with_recorder(pipeline, callback_on_step_end, **arguments):
        def on_step_end(pipeline, step, timestep, tensors):
            latents_by_step.append(tensors["latents"].clone())
            return callback_on_step_end(pipeline, step, timestep, tensors)

        return run_pipeline(pipeline, callback_on_step_end=on_step_end, **arguments)

    with monkeypatch.context() as patched, track_usage(UsageTracker()) as tracker:
        patched.setattr(generator.model, "run_pipeline", run_with_recorder)
        LatentEditor(generator).blend(request)
    return latents_by_step, tracker.cost


@pytest.mark.parametrize("family", EXPECTED_PASSES)
def test_blend_freezes_unmasked_latents_until_frozen_fraction(get_generator, family, monkeypatch):
    generator = get_generator(family)
    cat, cost = record_latents(generator, create_patch(prompt="a cat"), monkeypatch)
    zebu, _ = record_latents(generator, create_patch(prompt="some zebu"), monkeypatch)

    # A frozen latent is the noised source, which does not depend on the prompt.
    for step, (cat_latents, zebu_latents) in enumerate(zip(cat, zebu, strict=True)):
        is_equal = cat_latents == zebu_latents
        # Packed latents are rows of 4 x 4 tokens; the others are channels of 8 x 8.
        is_equal = is_equal[0].all(-1).reshape(4, 4) if is_equal.ndim == 3 else is_equal[0].all(0)
        masked, unmasked = is_equal.chunk(2, dim=1)
        assert not masked.any()
        assert unmasked.all() if step < int(FROZEN_STEP_FRACTION * len(cat)) else not unmasked.any()
    assert torch.isfinite(cat[-1]).all()
    assert cost.denoiser_passes == EXPECTED_PASSES[family][1]


@pytest.mark.parametrize("family", EXPECTED_PASSES)
def test_blend_keeps_size_and_shares_weights_at_low_strength(get_generator, family):
    generator = get_generator(family)
    with track_usage(UsageTracker()) as tracker:
        inpainted = LatentEditor(generator).blend(create_patch((301, 57), strength=0.01))
    assert inpainted.size == (301, 57)
    assert 1 <= tracker.cost.denoiser_passes <= 4
    components = generator.model.inpaint_pipeline.components
    assert all(
        components[name] is getattr(generator.model.pipeline, name)
        for name in ("vae", "text_encoder")
    )
    assert generator.model.denoiser in components.values()


def test_blend_inpaints_mask_thinner_than_a_latent(get_generator, monkeypatch):
    inpaint_mask = np.zeros((320, 320), bool)
    inpaint_mask[:, 101] = True
    cat, zebu = (
        record_latents(
            get_generator("sd"),
            create_patch((320, 320), holes=inpaint_mask, prompt=prompt),
            monkeypatch,
        )
        for prompt in ("a cat", "some zebu")
    )
    columns = (cat[0][0] != zebu[0][0])[0].any(0).any(0)
    assert columns.nonzero().flatten().tolist() == [2]


@pytest.mark.parametrize("changes", [{"strength": 0}, {"holes": np.zeros((64, 64), bool)}])
def test_blend_returns_input_when_strength_or_mask_is_zero(get_generator, changes):
    request = create_patch(**changes)
    assert LatentEditor(get_generator("sd")).blend(request) == request.image


def test_generate_raises_when_checkpoint_only_inpaints(get_generator):
    generator = get_generator("sd_inpainting")
    assert LatentEditor(generator).blend(create_patch()).size == (64, 64)
    with pytest.raises(ModelError, match="only inpaints"):
        generator.generate(Drawing("a cat", 0))


def test_require_editing_support_raises_for_unknown_family(get_generator):
    generator = get_generator("chroma")
    with track_usage(UsageTracker()) as tracker:
        assert generator.generate(Drawing("a cat", 0, steps=2, guidance=1)).size == (64, 64)
    assert tracker.cost.denoiser_passes == 2
    with pytest.raises(CannotEditError, match=r"ChromaPipeline.*`editor` to pixel"):
        LatentEditor(generator).require_editing_support()


@pytest.mark.parametrize(("family", "limit"), [("sd", 77), ("sd3", 77), ("flux", 512)])
def test_token_limit_matches_longest_text_encoder(get_generator, family, limit):
    generator = get_generator(family)
    assert generator.token_limit == generator.capabilities.token_limit == limit
    assert generator.count_tokens("a cat") == 4 + len(tiny.SPECIAL_TOKENS)


def record_denoiser_inputs(generator, run_inference, name):
    """Return the denoiser's keyword argument `name` for each forward pass."""
    values = []
    with generator.model.denoiser.register_forward_pre_hook(
        lambda _, args, kwargs: values.append(kwargs[name].clone()), with_kwargs=True
    ):
        run_inference()
    return values


@pytest.mark.parametrize(
    ("family", "strength", "expected_sigmas"),
    [("klein", 0.1, [0.1]), ("klein", 0.6, [0.6, 0.4, 0.2]), ("schnell", 0.5, [0.5, 0.25])],
)
def test_blend_starts_at_the_strength_for_flow_matching(
    get_generator, family, strength, expected_sigmas
):
    generator = get_generator(family)
    blend = partial(LatentEditor(generator).blend, create_patch(strength=strength))
    sigmas = record_denoiser_inputs(generator, blend, "timestep")
    assert [sigma.item() for sigma in sigmas] == pytest.approx(expected_sigmas)


@pytest.mark.parametrize("mask_width", [32, 64])
def test_blend_hides_the_replaced_object_from_klein(get_generator, mask_width):
    editor, outputs = LatentEditor(get_generator("klein")), []
    inpaint_mask = np.broadcast_to(np.arange(64) < mask_width, (64, 64)).copy()
    for color in ("red", "blue"):
        image = Image.new("RGB", (64, 64), "tan")
        image.paste(color, (8, 8, 24, 24))
        outputs.append(editor.blend(create_patch(image=image, holes=inpaint_mask)))
    assert outputs[0] == outputs[1]


def test_generate_applies_the_negative_prompt_on_klein_base(tmp_path):
    create_base = partial(tiny.create_klein, is_distilled=False)
    generator = DiffusionGenerator(tiny.save_model(create_base, tmp_path))
    default_texts, negative_texts = (
        record_denoiser_inputs(
            generator,
            partial(generator.generate, Drawing("a cat", 0, negative_prompt, steps=1)),
            "encoder_hidden_states",
        )
        for negative_prompt in ("", "dogs")
    )
    assert list(map(torch.equal, default_texts, negative_texts, strict=True)) == [True, False]


def test_compute_working_size_stays_within_max_area():
    for width in range(100, 900, 7):
        size_wh = compute_working_size((width, 300), 1024, 16, max_area=1024**2)
        assert 0.95 * 1024**2 < prod(size_wh) <= 1024**2
        assert size_wh[0] % 16 == size_wh[1] % 16 == 0
