import pytest

from redraft.tools.diffusion.families import FLUX, KLEIN, OTHER, QWEN, SD, SD3, SDXL, Z_IMAGE
from redraft.tools.diffusion.resolution import compute_working_size
from redraft.tools.diffusion.sampling import select_sampling_config


@pytest.mark.parametrize(
    ("family", "name", "loras", "config_flags", "steps", "guidance"),
    [
        (SD, "stable-diffusion-v1-5/stable-diffusion-v1-5", [], [], 50, 7.5),
        (SD, "turbo/models/mine", [], [], 50, 7.5),
        (SD, "mine-15000steps", [], [], 50, 7.5),
        (SD, "stabilityai/sd-turbo", [], [], 4, 0),
        (SD, "SimianLuo/LCM_Dreamshaper_v7", [], ["embeds-guidance", "lcm"], 4, 8),
        (SDXL, "sdxl_lightning_8step.safetensors", [], [], 8, 0),
        (SDXL, "base", ["latent-consistency/lcm-lora-sdxl"], [], 4, 0),
        (SDXL, "base", ["sdxl_lightning_2step_lora.safetensors"], [], 2, 0),
        (SDXL, "base", ["lightning-bolts.safetensors"], [], 50, 5),
        (SD3, "stabilityai/stable-diffusion-3.5-large-turbo", [], [], 4, 0),
        (FLUX, "mine", [], [], 4, 0),
        (FLUX, "mine", [], ["embeds-guidance"], 28, 3.5),
        (FLUX, "mine", ["Hyper-FLUX.1-dev-16steps-lora"], ["embeds-guidance"], 16, 3.5),
        (KLEIN, "black-forest-labs/FLUX.2-klein-4B", [], ["is-distilled"], 4, 0),
        (KLEIN, "black-forest-labs/FLUX.2-klein-base-4B", [], [], 50, 4),
        (Z_IMAGE, "Tongyi-MAI/Z-Image-Turbo", [], [], 8, 0),
        (QWEN, "Qwen/Qwen-Image", ["Qwen-Image-Lightning-4steps-V2.0"], [], 4, 0),
        (OTHER, "mine", [], [], None, None),
    ],
)
def test_select_sampling_config_returns_model_defaults(
    family, name, loras, config_flags, steps, guidance
):
    sampling = select_sampling_config(family, name, loras, config_flags)
    assert (sampling.steps, sampling.guidance) == (steps, guidance)


@pytest.mark.parametrize(
    ("size", "expected_size"),
    [((40, 40), (512, 512)), ((6000, 4000), (624, 416)), ((1, 900), (16, 1024))],
)
def test_compute_working_size_keeps_aspect_ratio_at_native_area(size, expected_size):
    assert compute_working_size(size, 512, size_multiple=16) == expected_size
