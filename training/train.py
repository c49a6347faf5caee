"""Trains the builtin generator and saves it as a Stable Diffusion pipeline directory."""

import argparse
import json
from functools import partial
from pathlib import Path
from random import Random

import torch
from diffusers import AutoencoderTiny, StableDiffusionPipeline
from torch import Tensor
from transformers import CLIPTokenizer

from redraft.bench.builtin_vocabulary import NOUNS
from training.autoencoder import convert_to_tensor, train_autoencoder
from training.denoiser import create_scheduler, train_denoiser
from training.scene_generation import IMAGE_SIDE, Scene, render_scene, sample_scene
from training.text_encoder import MAX_TOKENS, embed_captions, train_text_encoder, train_tokenizer

# The contents of redraft.json: the model's capabilities and sampling defaults.
MODEL_CONFIG = {
    "capabilities": {
        "nouns": NOUNS,
        "photographic": False,
        "paints": False,
        "size": IMAGE_SIDE,
        "token_limit": MAX_TOKENS,
        "uniform_background": True,
    },
    "steps": 12,
    "guidance": 2.0,
    "edit_steps": 10,
    "edit_guidance": 1.0,
}


def encode_scenes(scenes: list[Scene], autoencoder: AutoencoderTiny, cache_path: Path) -> Tensor:
    if not cache_path.exists():
        rng = Random(1)
        batches = [
            autoencoder.encoder(
                convert_to_tensor([render_scene(scene, rng) for scene in scenes[start : start + 2]])
            )
            for start in range(0, len(scenes), 2)
        ]
        torch.save(torch.cat(batches).half(), cache_path)
    return torch.load(cache_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("training/work"), help="checkpoints")
    parser.add_argument("--out", type=Path, default=Path("redraft/builtin"))
    parser.add_argument("--autoencoder-steps", type=int, default=4000)
    parser.add_argument("--text-steps", type=int, default=2500)
    parser.add_argument("--denoiser-steps", type=int, default=9000)
    parser.add_argument("--scenes", type=int, default=16000)
    arguments = parser.parse_args()
    checkpoint_directory = arguments.work
    checkpoint_directory.mkdir(parents=True, exist_ok=True)

    if not (checkpoint_directory / "tokenizer").exists():
        train_tokenizer().save_pretrained(checkpoint_directory / "tokenizer")
    tokenizer = CLIPTokenizer.from_pretrained(checkpoint_directory / "tokenizer")
    autoencoder = train_autoencoder(
        arguments.autoencoder_steps, checkpoint_directory / "autoencoder.pt"
    )
    encoder = train_text_encoder(tokenizer, arguments.text_steps, checkpoint_directory / "text.pt")

    rng = Random(0)
    scenes = [sample_scene(rng) for _ in range(arguments.scenes)]
    latents = encode_scenes(
        scenes, autoencoder, checkpoint_directory / f"latents-{arguments.scenes}.pt"
    )
    scale = round(0.8 / latents.float().std().item(), 3)
    autoencoder.register_to_config(scaling_factor=scale)
    embed_text = partial(embed_captions, tokenizer=tokenizer, encoder=encoder)
    unet = train_denoiser(
        scenes,
        latents * scale,
        embed_text,
        arguments.denoiser_steps,
        checkpoint_directory / "unet.pt",
    )

    pipeline = StableDiffusionPipeline(
        autoencoder, encoder, tokenizer, unet, create_scheduler(), None, None, None, False
    )
    for model in (autoencoder, unet):
        model.to(memory_format=torch.contiguous_format)
    pipeline.to(dtype=torch.float16).save_pretrained(arguments.out)
    (arguments.out / "redraft.json").write_text(json.dumps(MODEL_CONFIG, indent=2) + "\n")


if __name__ == "__main__":
    main()
