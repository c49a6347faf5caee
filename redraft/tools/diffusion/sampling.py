"""Default inference steps, guidance scale and scheduler for each model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from redraft.tools.diffusion.families import (
    FLUX,
    KLEIN,
    KONTEXT,
    PIX2PIX,
    QWEN,
    QWEN_EDIT,
    SD,
    SD3,
    SDXL,
    Z_IMAGE,
    PipelineFamily,
)


@dataclass(frozen=True)
class SamplingConfig:
    """None selects the pipeline's default. A guidance scale of 0 disables guidance."""

    steps: int | None = None
    guidance: float | None = None
    edit_steps: int | None = None  # Defaults to `steps`.
    edit_guidance: float | None = None  # Defaults to `guidance`.
    scheduler: str | None = None  # The class that a distilled UNet was trained for.
    is_distilled: bool = False

    def get_edit_steps(self) -> int | None:
        return self.edit_steps or self.steps

    def get_edit_guidance(self) -> float | None:
        return self.guidance if self.edit_guidance is None else self.edit_guidance


def _configure_distilled(
    steps: int, guidance: float = 0, scheduler: str | None = None
) -> SamplingConfig:
    return SamplingConfig(steps, guidance, scheduler=scheduler, is_distilled=True)


_SOLVER_STEPS = 15  # The DPM-Solver++ paper recommends 15 to 20 for guided sampling.
_STEP_PATTERN = r"(?<!\d)([1-9]|1[0-6])[-_ ]?steps?"
# (families, pattern over file names and config flags, config). The first match wins.
SAMPLING_RULES: tuple[tuple[tuple[PipelineFamily, ...], str, SamplingConfig], ...] = (
    ((SD, SDXL), "embeds-guidance", _configure_distilled(4, 8, "LCMScheduler")),
    ((SD, SDXL), "lcm|dmd2", _configure_distilled(4, scheduler="LCMScheduler")),
    ((SD, SDXL), "tcd|hyper-?sd", _configure_distilled(4, scheduler="TCDScheduler")),
    ((SD, SDXL), "turbo", _configure_distilled(4, scheduler="EulerAncestralDiscreteScheduler")),
    (
        (SD, SDXL),
        f"lightning|{_STEP_PATTERN}",
        _configure_distilled(4, scheduler="EulerDiscreteScheduler"),
    ),
    ((SD, SDXL), "sdxs", _configure_distilled(1)),
    ((SD,), "", SamplingConfig(50, 7.5, edit_steps=_SOLVER_STEPS)),
    ((SDXL,), "", SamplingConfig(50, 5, edit_steps=_SOLVER_STEPS)),
    ((SD3,), "turbo", _configure_distilled(4)),
    ((SD3,), "", SamplingConfig(28, 4.5, edit_steps=20)),
    ((FLUX,), f"(turbo|{_STEP_PATTERN}).*embeds-guidance", _configure_distilled(8, 3.5)),
    ((FLUX,), "embeds-guidance", SamplingConfig(28, 3.5, edit_steps=20)),
    ((FLUX,), "", _configure_distilled(4)),  # schnell
    ((KLEIN,), "is-distilled", _configure_distilled(4)),
    ((KLEIN,), "", SamplingConfig(50, 4, edit_steps=28)),
    ((Z_IMAGE,), f"turbo|{_STEP_PATTERN}", _configure_distilled(8)),
    ((Z_IMAGE,), "", SamplingConfig(50, 4, edit_steps=28)),
    ((QWEN, QWEN_EDIT), f"lightning|{_STEP_PATTERN}", _configure_distilled(8)),
    ((QWEN,), "", SamplingConfig(50, 4, edit_steps=28)),
    ((QWEN_EDIT,), "", SamplingConfig(40, 4)),
    ((KONTEXT,), f"turbo|{_STEP_PATTERN}", _configure_distilled(8, 2.5)),
    ((KONTEXT,), "", SamplingConfig(28, 3.5, edit_guidance=2.5)),
    ((PIX2PIX,), "", SamplingConfig(20, 7.5)),
)


def select_sampling_config(
    family: PipelineFamily, name: str, loras: Sequence[str], config_flags: list[str]
) -> SamplingConfig:
    """Select a config from the file names of `name` and `loras`, and the model's `config_flags`."""
    # A LoRA named "lightning" is more likely a style, unless its name has a step count.
    distillation_pattern = f"{_STEP_PATTERN}|lcm|tcd|dmd2|turbo-alpha"
    names = [Path(path).name.lower() for path in (name, *loras)]
    identifiers = " ".join(
        [
            names[0],
            *(lora_name for lora_name in names[1:] if re.search(distillation_pattern, lora_name)),
            *config_flags,
        ]
    )
    matches = (
        config
        for families, pattern, config in SAMPLING_RULES
        if family in families and re.search(pattern, identifiers)
    )
    sampling = next(matches, SamplingConfig())
    if sampling.is_distilled and (step_match := re.search(_STEP_PATTERN, identifiers)):
        return replace(sampling, steps=int(step_match[1]))
    return sampling
