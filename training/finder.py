"""Trains the sprite detector that grades the builtin model's images, and evaluates it."""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderTiny
from PIL import Image, ImageFilter, ImageOps
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, l1_loss

from redraft.bench.builtin_vocabulary import COLORS, NOUNS
from redraft.bench.graders.sprite_detector import CELL_SIZE, WEIGHTS_PATH, SpriteDetector
from redraft.scene.box import Box
from redraft.tools.presets import BUILTIN_MODEL_DIRECTORY
from training.optimization import fit_model
from training.scene_generation import BACKDROPS, IMAGE_SIDE, Item, Scene, render_scene, sample_scene
from training.sprites import render_sprite

STEP_COUNT = 1800
BATCH_SIZE = 16
RECONSTRUCTED_SCENE_COUNT = 1500
Example = tuple[Image.Image, list[Item]]


def sample_crowded_scene(rng: Random, sides: tuple[int, int] = (44, 66)) -> Scene:
    """Sample 2 to 6 items, each overlapping an earlier one, often of the same class."""
    items: list[Item] = []
    for _ in range(rng.randint(2, 6)):
        noun, color = rng.choice(NOUNS), rng.choice(COLORS)
        if items and rng.random() < 0.5:
            noun, color = items[-1].noun, items[-1].color
        width, height = ImageOps.contain(
            render_sprite(noun, color), (rng.randint(*sides),) * 2
        ).size
        for _ in range(40):
            left, top = rng.randint(0, IMAGE_SIDE - width), rng.randint(0, IMAGE_SIDE - height)
            xyxy = left, top, left + width, top + height
            box, others = Box.of(*xyxy), [Box.of(*item.box) for item in items]
            overlap_ratios = [
                box.compute_intersection_area(other) / min(box.area, other.area) for other in others
            ]
            if not items or 0.03 < max(overlap_ratios) < 0.25:
                items.append(Item(noun, color, xyxy))
                break
    return Scene((tuple(items),), None, rng.choice(list(BACKDROPS)))


@cache
def _load_autoencoder() -> Any:
    return AutoencoderTiny.from_pretrained(BUILTIN_MODEL_DIRECTORY / "vae")


@torch.no_grad()
def reconstruct_image(image: Image.Image) -> Image.Image:
    pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 127.5 - 1
    decoded = _load_autoencoder()(pixels).sample[0].permute(1, 2, 0)
    return Image.fromarray(((decoded + 1) * 127.5).clamp(0, 255).byte().numpy())


def sample_distorted_example(rng: Random) -> Example:
    """Render a scene with warped and mirrored sprites, like those of a generator or an editor."""
    scene = sample_crowded_scene(rng, (32, 76)) if rng.random() < 0.6 else sample_scene(rng)
    image = render_scene(replace(scene, groups=()), rng)
    for item in scene.items:
        left, top, right, bottom = item.box
        sprite = render_sprite(item.noun, item.color).resize((right - left, bottom - top))
        quad = [corner + rng.gauss(0, 3) for corner in _list_corners(*sprite.size)]
        sprite = sprite.transform(sprite.size, Image.Transform.QUAD, quad, Image.Resampling(2))
        sprite = ImageOps.mirror(sprite) if rng.random() < 0.3 else sprite
        image.paste(sprite, (left, top), sprite)
    return image, scene.items


def _list_corners(width: int, height: int) -> list[int]:
    return [0, 0, 0, height, width, height, width, 0]


def _augment_image(image: Image.Image, rng: Random) -> Image.Image:
    lookup_table = [
        min(max(round(level * gain + offset), 0), 255)
        for gain, offset in [(rng.gauss(1, 0.04), rng.gauss(0, 4)) for _ in "RGB"]
        for level in range(256)
    ]
    return image.filter(ImageFilter.BoxBlur(rng.uniform(0, 1.2))).point(lookup_table)


def _compute_detection_loss(sprite_detector: SpriteDetector, examples: list[Example]) -> Tensor:
    maps = sprite_detector([image for image, _ in examples])
    cell_centers = torch.arange(IMAGE_SIDE // CELL_SIZE) + 0.5
    heatmaps, positive_cells, labels = torch.zeros_like(maps.center), [], []
    for index, (_, items) in enumerate(examples):
        for item in items:
            box = Box.of(*item.box).scale_coordinates(1 / CELL_SIZE)
            gaussian = torch.exp(
                -((cell_centers - box.x) ** 2 + (cell_centers[:, None] - box.y) ** 2) / 4
            )
            heatmaps[index, 0] = torch.maximum(heatmaps[index, 0], gaussian)
            for row, column in (gaussian > 0.6).nonzero().tolist():
                xyxy = box.translate_by(-column - 0.5, -row - 0.5).xyxy
                positive_cells.append((index, row, column))
                labels.append((NOUNS.index(item.noun), COLORS.index(item.color), *xyxy))
    images, rows, columns = torch.tensor(positive_cells).T
    noun, color, offsets = (prediction[images, :, rows, columns] for prediction in maps[1:])
    targets = torch.tensor(labels)
    return (
        20 * binary_cross_entropy_with_logits(maps.center, heatmaps)
        + cross_entropy(noun, targets[:, 0].long())
        + cross_entropy(color, targets[:, 1].long())
        + 0.5 * l1_loss(offsets, targets[:, 2:])
    )


def train_detector(checkpoint_directory: Path) -> None:
    data_rng = Random("finder")
    rendered = (sample_distorted_example(data_rng) for _ in range(RECONSTRUCTED_SCENE_COUNT))
    reconstructed = [(reconstruct_image(image), items) for image, items in rendered]
    torch.manual_seed(0)
    sprite_detector = SpriteDetector().to(memory_format=torch.channels_last)

    def compute_loss(rng: Random, _: float) -> Tensor:
        examples = [sample_distorted_example(rng) for _ in range(BATCH_SIZE // 2)]
        examples += rng.sample(reconstructed, BATCH_SIZE // 2)
        return _compute_detection_loss(
            sprite_detector, [(_augment_image(image, rng), items) for image, items in examples]
        )

    checkpoint_directory.mkdir(exist_ok=True)
    fit_model(sprite_detector, compute_loss, STEP_COUNT, 4e-3, checkpoint_directory / "finder.pt")
    save_file(
        {name: weight.contiguous() for name, weight in sprite_detector.state_dict().items()},
        WEIGHTS_PATH,
    )


def compute_accuracy(scene_count: int, touching: bool, reconstructed: bool) -> float:
    """Return the fraction of new scenes with every item detected and no false positive."""
    sprite_detector, rng, correct_count = (
        SpriteDetector.from_pretrained(),
        Random(f"test{touching}{reconstructed}"),
        0,
    )
    for _ in range(scene_count):
        scene = sample_crowded_scene(rng) if touching else sample_scene(rng)
        image = render_scene(scene, rng)
        sprites = sprite_detector.detect(reconstruct_image(image) if reconstructed else image)
        correct_count += len(sprites) == len(scene.items) and all(
            any(
                (sprite.noun, sprite.color) == (item.noun, item.color)
                and sprite.box.compute_iou(Box.of(*item.box)) > 0.6
                for sprite in sprites
            )
            for item in scene.items
        )
    return correct_count / scene_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--score-only", action="store_true")
    if not parser.parse_args().score_only:
        train_detector(Path(__file__).with_name("work"))
    for touching in (False, True):
        for reconstructed in (False, True):
            accuracy = compute_accuracy(300, touching, reconstructed)
            print(f"{touching=} {reconstructed=}: {accuracy:.1%}", flush=True)


if __name__ == "__main__":
    main()
