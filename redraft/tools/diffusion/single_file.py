"""Finds the pipeline that a single-file checkpoint belongs to. Importing it loads no torch."""

from pathlib import Path

from redraft.errors import InputError


def find_base_model(checkpoint_path: Path) -> str:
    """Return the checkpoint's directory if that holds a pipeline, or else a hub id."""
    if checkpoint_path.with_name("model_index.json").exists():
        return str(checkpoint_path.parent)
    return infer_base_model(checkpoint_path)


def infer_base_model(checkpoint_path: Path) -> str:
    """Return the hub id of the base model of the checkpoint at `checkpoint_path`."""
    from diffusers.loaders import single_file_utils

    state_dict = single_file_utils.load_single_file_checkpoint(str(checkpoint_path))
    keys = {name.removeprefix("model.diffusion_model."): name for name in state_dict}
    model_type = single_file_utils.infer_diffusers_model_type(state_dict)
    file_name = checkpoint_path.name.lower()  # Variants of a model have the same tensor names.
    # diffusers classifies klein as FLUX.2 dev, and unknown weights as Stable Diffusion 1.
    if model_type == "flux-2-dev" and "guidance_in.in_layer.weight" not in keys:
        parameter_count = "4B" if len(state_dict[keys["img_in.weight"]]) <= 3072 else "9B"
        variant = "base-" if "base" in file_name else ""
        return f"black-forest-labs/FLUX.2-klein-{variant}{parameter_count}"
    if model_type == "v1" and "transformer_blocks.0.img_mod.1.weight" in keys:
        return "Qwen/Qwen-Image-Edit-2509" if "edit" in file_name else "Qwen/Qwen-Image"
    if model_type == "flux-dev" and "kontext" in file_name:
        return "black-forest-labs/FLUX.1-Kontext-dev"
    if model_type == "v1" and "input_blocks.0.0.weight" not in keys:
        raise InputError(
            f"{checkpoint_path} is not a diffusers checkpoint. A LoRA goes in `loras`."
        )
    return single_file_utils.fetch_diffusers_config(state_dict)["pretrained_model_name_or_path"]
