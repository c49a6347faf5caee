"""`bench candidates`, with fake backends."""

import json

import numpy as np
from PIL import Image

from redraft.bench.candidates import CAPTION_HEIGHT, IMAGE_SIDE, bench_candidates
from tests.support.synthetic_images import compute_foreground_mask, draw_apples


class AreaScorer:
    def score_texts(self, images, texts):
        areas = [compute_foreground_mask(image).mean() for image in images]
        return np.repeat(np.array(areas)[:, None], len(texts), axis=1)


def test_bench_candidates_draws_the_three_choices_of_each_group(fake_settings, tmp_path):
    with (tmp_path / "index.jsonl").open("w") as index:
        for number, count in enumerate([1, 3, 2, 5, 1]):
            draw_apples(count).save(tmp_path / f"{number}.png")
            print(json.dumps({"image": f"{number}.png", "prompt": "two apples"}), file=index)
    metrics = bench_candidates(tmp_path, 1, print, **fake_settings | {"scorer": AreaScorer()})
    assert (metrics["groups"], metrics["first images used"], metrics["final met"]) == (1, 3, 1)
    with Image.open(fake_settings["out"] / "sheet-1.png") as sheet:
        is_red = np.asarray(sheet)[CAPTION_HEIGHT:, : 3 * IMAGE_SIDE, 1] < 100
    areas = [column.sum() for column in np.hsplit(is_red, 3)]
    assert [round(area / areas[0]) for area in areas] == [1, 5, 2]
