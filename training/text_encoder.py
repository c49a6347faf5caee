"""The tokenizer and the text encoder.

The encoder is pretrained to predict a scene's contents from its caption, then frozen. The denoiser
therefore starts from informative text features, as it does in a large model.
"""

import json
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from redraft.bench.builtin_vocabulary import COLORS, NOUNS
from training.captions import OPPOSITE_SIDES, sample_caption
from training.optimization import fit_model
from training.scene_generation import BACKDROPS, DIRECTIONS, Scene, sample_scene

MAX_TOKENS = 32
HIDDEN_SIZE = 96
LABEL_INDICES = {
    label: index
    for index, label in enumerate(
        [(noun, detail) for noun in NOUNS for detail in (*range(1, 6), *COLORS, *DIRECTIONS)]
        + [(color, side) for color in COLORS for side in DIRECTIONS]
        + [("any", detail) for detail in (*range(1, 7), *COLORS, *BACKDROPS)]
    )
}


def train_tokenizer() -> CLIPTokenizer:
    """Train a BPE tokenizer in which each frequent caption word is one token."""
    rng = Random(0)
    captions = [sample_caption(sample_scene(rng), rng) for _ in range(3000)]
    from_pretrained = CLIPTokenizer().train_new_from_iterator(captions, 2000, min_frequency=8)
    model = json.loads(from_pretrained.backend_tokenizer.to_str())["model"]
    special = ["<|startoftext|>", "<|endoftext|>"]
    words = sorted(set(model["vocab"]) - set(special)) + special
    return CLIPTokenizer(
        vocab={word: index for index, word in enumerate(words)},
        merges=[tuple(pair) for pair in model["merges"]],
        model_max_length=MAX_TOKENS,
    )


def embed_captions(captions: list[str], tokenizer: CLIPTokenizer, encoder: CLIPTextModel) -> Tensor:
    tokens = tokenizer(captions, padding="max_length", truncation=True, return_tensors="pt")
    return encoder(tokens.input_ids).last_hidden_state


def train_text_encoder(tokenizer: CLIPTokenizer, steps: int, checkpoint: Path) -> CLIPTextModel:
    torch.manual_seed(0)
    config = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=HIDDEN_SIZE,
        intermediate_size=2 * HIDDEN_SIZE,
        num_hidden_layers=3,
        num_attention_heads=4,
        max_position_embeddings=MAX_TOKENS,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    encoder, head = CLIPTextModel(config), nn.Linear(HIDDEN_SIZE, len(LABEL_INDICES))

    def compute_loss(rng: Random, progress: float) -> Tensor:
        scenes = [sample_scene(rng) for _ in range(48)]
        features = embed_captions(
            [sample_caption(scene, rng) for scene in scenes], tokenizer, encoder
        )
        # Untrained cross-attention is uniform, so it receives the mean over tokens.
        logits = 4 * head(features.mean(dim=1)) - 2
        return 10 * binary_cross_entropy_with_logits(
            logits, torch.stack([*map(_encode_labels, scenes)])
        )

    fit_model(nn.ModuleList([encoder, head]), compute_loss, steps, 3e-3, checkpoint)
    return encoder


def _encode_labels(scene: Scene) -> Tensor:
    labels: list[tuple[str, str | int]] = [("any", scene.backdrop)]
    for object_count, item in enumerate(scene.items, start=1):
        noun_count = sum(other.noun == item.noun for other in scene.items[:object_count])
        labels += [(item.noun, noun_count), (item.noun, item.color)]
        labels += [("any", object_count), ("any", item.color)]
    if scene.side:
        for group, side in zip(
            scene.groups, [scene.side, OPPOSITE_SIDES[scene.side]], strict=False
        ):
            labels += [(name, side) for item in group for name in (item.noun, item.color)]
    return torch.zeros(len(LABEL_INDICES)).index_fill(
        0, torch.tensor([LABEL_INDICES[label] for label in labels]), 1
    )
