import json

import pytest

from redraft.bench.datasets.ratings import read_ratings
from redraft.bench.ratings import bench_ratings
from redraft.errors import InputError
from tests.support.fake_backends import FixedScorer
from tests.support.synthetic_images import draw_apples


@pytest.fixture
def directory(tmp_path):
    rows = []
    for count in (2, 3):
        draw_apples(count).save(tmp_path / f"{count}.png")
        rows += [
            {"image": f"{count}.png", "prompt": prompt, "match": 4.5 if count == expected else 1}
            for prompt, expected in (("two apples", 2), ("three apples", 3))
        ]
    (tmp_path / "index.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path


def test_bench_ratings_reports_agreement_and_counts_a_tie_as_half(directory, fake_settings):
    settings = fake_settings | {"scorer": FixedScorer()}
    metrics = bench_ratings(directory, "all", 1, lambda message: None, **settings)
    assert (metrics["rated well, met"], metrics["rated poorly, unmet"]) == (1, 1)
    assert (metrics["pairs"], metrics["pairs ordered by score"]) == (2, 1)
    assert metrics["pairs ordered by similarity alone"] == 0.5


def test_read_ratings_splits_by_prompt(directory):
    assert [each.prompt for each in read_ratings(directory, "test")] == ["two apples"] * 2


def test_read_ratings_raises_input_error_when_a_field_is_missing(tmp_path):
    (tmp_path / "index.jsonl").write_text('{"image": "a.png", "prompt": "a dog"}')
    with pytest.raises(InputError, match="match"):
        read_ratings(tmp_path, "all")
