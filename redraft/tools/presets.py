"""The backend that each preset assigns to each role."""

from collections.abc import Callable
from pathlib import Path

from redraft.tools.memory import MachineMemory

BUILTIN_MODEL_DIRECTORY = Path(__file__).parent.parent / "builtin"
# The `local` preset's weights as loaded, in GiB.
GENERATOR_GIGABYTES = 14.9
LARGEST_COMPONENT_GIGABYTES = 7.5  # The generator's text encoder.
VERIFIER_GIGABYTES = 2.2  # The detector, the segmenter and the scorer, in float32.
SMALL_VLM_GIGABYTES, LARGE_VLM_GIGABYTES = 4.1, 8.5
SMALL_VISION_MODEL = "Qwen/Qwen3.5-2B"
SCORER_MODEL = "google/siglip2-base-patch16-224"
PRESETS = {
    "light": {
        "generator": "builtin",
        "editor": "latent",
        "detector": "google/owlvit-base-patch32",
        "segmenter": "facebook/sam2.1-hiera-tiny",
        "scorer": SCORER_MODEL,
        "ocr": "rapidocr",
        "judge": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "chat": "none",
    },
    "local": {
        "generator": "black-forest-labs/FLUX.2-klein-4B",
        "editor": "instruction",
        "detector": "google/owlv2-base-patch16-ensemble",
        "segmenter": "facebook/sam2.1-hiera-tiny",
        "scorer": SCORER_MODEL,
        "ocr": "rapidocr",
        "judge": "Qwen/Qwen3.5-4B",
        "chat": "Qwen/Qwen3.5-4B",
    },
    "openai": {"generator": "openai", "editor": "openai", "judge": "chat", "chat": "openai"},
}


def select_default_backend(
    role: str, preset: str | None, measure_memory: Callable[[], MachineMemory]
) -> str:
    """Return the preset's backend. The memory size selects a preset where none gives `role`."""
    if preset is None or role not in PRESETS[preset]:
        preset = "local" if _fits_local_preset(measure_memory()) else "light"
    is_local_vlm = preset == "local" and role in ("judge", "chat")
    if is_local_vlm and not _fits_large_vlm(measure_memory()):
        return SMALL_VISION_MODEL
    return PRESETS[preset][role]


def describe_local_preset_fit(memory: MachineMemory) -> str:
    if _fits_local_preset(memory):
        return "The `local` preset fits, and is the default."
    return (
        "The default preset is `light`: `local` needs a 12 GB GPU with 32 GB of RAM, or a Mac with "
        "32 GB. It would swap or run out of memory here."
        if memory.device_gigabytes
        else "The default preset is `light`: `local` needs a GPU."
    )


def _fits_local_preset(memory: MachineMemory) -> bool:
    """The other models may be evicted to the host while the generator runs."""
    total_gigabytes = GENERATOR_GIGABYTES + VERIFIER_GIGABYTES + SMALL_VLM_GIGABYTES
    return memory.can_hold_weights(total_gigabytes, LARGEST_COMPONENT_GIGABYTES)


def _fits_large_vlm(memory: MachineMemory) -> bool:
    """The large model is selected only if it never has to be evicted."""
    other_gigabytes = VERIFIER_GIGABYTES + LARGE_VLM_GIGABYTES
    return memory.can_hold_weights(
        GENERATOR_GIGABYTES + other_gigabytes, LARGEST_COMPONENT_GIGABYTES + other_gigabytes
    )
