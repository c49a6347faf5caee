"""Times `rank` against a loop over transformers' pipelines for the same models."""

import time
from collections.abc import Callable
from pathlib import Path

import transformers
from PIL import Image

import redraft
from redraft.bench.candidates import read_groups
from redraft.bench.timing import Table
from redraft.errors import InputError
from redraft.settings import Settings
from redraft.tools.devices import select_device
from redraft.tools.loading import silence_transformers
from redraft.tools.logit_judge import CLAIM_TEMPLATE
from redraft.tools.registry import create_backends

GROUP_SIZE, GROUP_COUNT = 8, 8
WARM_UP_PROMPT = "a dog sleeping at sunset"  # It has a claim, so the judge runs too.

type Ranker = Callable[[list[Path], str], object]


def time_ranking(settings: Settings, directory: Path) -> Table:
    """Rank `GROUP_COUNT` groups of one prompt each. The methods alternate in running first."""
    groups = read_groups(directory, GROUP_SIZE)[-GROUP_COUNT:]
    if not groups:
        raise InputError(f"{directory} has no prompt with {GROUP_SIZE} images.")

    def rank_images(paths: list[Path], prompt: str) -> None:
        if failures := redraft.rank_images(paths, prompt, **dict(settings)).failures:
            raise failures[0].error

    rankers: dict[str, Ranker] = {"rank": rank_images, "stock loop": create_stock_loop(settings)}
    Image.effect_noise((512, 512), 40).convert("RGB").save(warm_up := settings.out / "warm-up.png")
    for ranker in rankers.values():
        ranker([warm_up], WARM_UP_PROMPT)
    seconds, names = dict.fromkeys(rankers, 0.0), list(rankers)
    for prompt, paths in groups:
        for name in names:
            start_time = time.monotonic()
            rankers[name](paths, prompt)
            seconds[name] += time.monotonic() - start_time
        names.reverse()
    return {
        name: {
            "images": GROUP_SIZE * len(groups),
            "seconds": round(total, 1),
            "relative throughput": round(seconds["stock loop"] / total, 2),
        }
        for name, total in seconds.items()
    }


def create_stock_loop(settings: Settings) -> Ranker:
    """Detect the prompt's nouns, score the prompt, and ask the judge about each open claim.

    The judge generates one token, without image splitting, which would be 17 times slower.
    """
    silence_transformers()
    backends, device = create_backends(settings), select_device(settings.device)
    detect, classify, ask = (
        transformers.pipeline(task, backends.get_name(role), device=device, dtype="float32")
        for task, role in [
            ("zero-shot-object-detection", "detector"),
            ("zero-shot-image-classification", "scorer"),
            ("image-text-to-text", "judge"),
        ]
    )
    ask.processor.image_processor.do_image_splitting = False

    def run_loop(paths: list[Path], prompt: str) -> None:
        spec = redraft.parse(prompt, **dict(settings))
        nouns = list(dict.fromkeys(requirement.noun for requirement in spec.objects))
        for path in paths:
            with Image.open(path) as image:
                if nouns:
                    detect(image, candidate_labels=nouns)
                classify(image, candidate_labels=[prompt])
                for claim in spec.open:
                    question = {"type": "text", "text": CLAIM_TEMPLATE.format(claim)}
                    content = [{"type": "image", "image": image}, question]
                    ask(text=[{"role": "user", "content": content}], max_new_tokens=1)

    return run_loop
