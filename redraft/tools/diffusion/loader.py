"""Loads a pipeline and its LoRAs from the hub, a directory or a single-file checkpoint."""

from pathlib import Path
from typing import Any

import diffusers
import torch
from safetensors import SafetensorError

from redraft.errors import InputError, ModelError
from redraft.tools.diffusion.config import Lora, ModelSource, read_model_index
from redraft.tools.diffusion.single_file import find_base_model
from redraft.tools.hub_files import load_pretrained, select_variant
from redraft.tools.loading import report_pretrained_loading
from redraft.tools.memory import translate_memory_errors
from redraft.tools.meter import announce

Pipeline = Any  # diffusers has no type that describes a pipeline's components or its call.


def load_pipeline(source: ModelSource, dtype: torch.dtype, role: str) -> Pipeline:
    path = Path(source.name)
    is_single_file = path.suffix == ".safetensors"
    if (is_single_file or path.is_absolute() or source.name.startswith(".")) and not path.exists():
        raise InputError(f"Model not found: {source.name}. Check the path, or use a hub id.")
    with report_pretrained_loading(role, source.name):
        try:
            pipeline = (
                _load_single_file(path, dtype)
                if is_single_file
                else _load_repository(source.name, dtype)
            )
        except (SafetensorError, KeyError, AttributeError) as error:
            raise ModelError(
                f"{source.name} is corrupt, or is not a diffusers text-to-image model "
                f"({error}). Download it again, or choose another `{role}`."
            ) from error
    _load_loras(pipeline, source.loras)
    return pipeline


def _load_repository(name: str, dtype: torch.dtype, **components: Any) -> Pipeline:
    # An omitted component, such as SD3's T5 encoder, must be passed as None.
    model_index = read_model_index(name)
    absent_components = {
        component: None
        for component, class_path in model_index.items()
        if class_path == [None, None]
    }
    return load_pretrained(
        diffusers.DiffusionPipeline.from_pretrained,
        name,
        dtype=dtype,
        variant=select_variant(name),
        **absent_components | components,
    )


def _load_single_file(checkpoint_path: Path, dtype: torch.dtype) -> Pipeline:
    """Load a checkpoint, with its configuration from its directory or else from its base model."""
    base_model = find_base_model(checkpoint_path)
    model_index = read_model_index(base_model)
    if "transformer" not in model_index:
        pipeline_class = getattr(diffusers, model_index["_class_name"])
        return pipeline_class.from_single_file(str(checkpoint_path), config=base_model, dtype=dtype)
    # Transformer checkpoints are published without text encoders and VAE.
    transformer = getattr(diffusers, model_index["transformer"][1]).from_single_file(
        str(checkpoint_path), config=base_model, subfolder="transformer", dtype=dtype
    )
    return _load_repository(base_model, dtype, transformer=transformer)


def _load_loras(pipeline: Pipeline, loras: tuple[Lora, ...]) -> None:
    adapters = {f"lora{index}": lora for index, lora in enumerate(loras)}
    for adapter_name, lora in adapters.items():
        announce(f"Loading the LoRA {lora.name}", "load")
        path = Path(lora.name)
        # diffusers takes a file name separately from its directory or hub repository.
        is_file = path.suffix == ".safetensors"
        location, weight_name = (path.parent, path.name) if is_file else (path, None)
        try:
            with translate_memory_errors():
                pipeline.load_lora_weights(
                    location.as_posix(), weight_name=weight_name, adapter_name=adapter_name
                )
                # This also fails if no layer matched, which loading alone only logs.
                pipeline.set_adapters([adapter_name])
        except (OSError, ValueError, KeyError, RuntimeError, AttributeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(
                f"Cannot load the LoRA {lora.name}: {cause}\nCheck its name, and that it was made "
                f"for a {type(pipeline).__name__}."
            ) from error
    if adapters:
        pipeline.set_adapters(list(adapters), [lora.weight for lora in loras])
