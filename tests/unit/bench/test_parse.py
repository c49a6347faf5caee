import hashlib
import json
from pathlib import Path

import pytest

from redraft.bench.datasets.published_prompts import (
    build_geneval_metadata,
    build_geneval_prompts,
    build_lmd_prompts,
)
from redraft.bench.parse import bench_parse
from redraft.errors import InputError


def compute_checksum(lines):
    return hashlib.sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()


def score_file(directory, name, text):
    (directory / name).write_text(text)
    return bench_parse(directory / name)


def test_build_prompts_matches_published_checksums():
    assert compute_checksum(entry.prompt for entry in build_lmd_prompts()) == (
        "33a6ef1df4009c52d7f6e2d32d11cb520f394dd52a5f47cc24c6d4f637cb02f6"
    )
    assert compute_checksum(entry.prompt for entry in build_geneval_prompts()) == (
        "55b6e3650e980c13daf30569eb666e000faf19bfc2b7b4cbe999fcdb7aa9d680"
    )
    assert compute_checksum(map(json.dumps, build_geneval_metadata())) == (
        "5c48e0813e812e3c373fa5c8ed07a8f0a483be30272b4427b0559c8048e67c13"
    )


@pytest.mark.parametrize(("name", "prompts"), [("lmd", 400), ("geneval", 553)])
def test_bench_parse_settles_all_prompts_for_lmd_and_geneval(name, prompts):
    metrics = bench_parse(Path(name))
    assert (metrics["prompts"], metrics["settled"], metrics["right"]) == (prompts, 1, 1)


def test_bench_parse_counts_an_error_for_wrong_color(tmp_path):
    include = [{"class": "cat", "count": 1, "color": "red"}]
    rows = [
        {"tag": "colors", "include": include, "prompt": prompt}
        for prompt in ("a red cat", "a blue cat")
    ]
    metrics = score_file(tmp_path, "rows.jsonl", "\n".join(map(json.dumps, rows)))
    assert (metrics["format"], metrics["right"]) == ("geneval", 0.5)


def test_bench_parse_requires_only_labeled_objects_for_nsr_captions(tmp_path):
    prompts = ["two tabby cats on a mat", "three cats on a mat", "dos gatos"]
    rows = [{"prompt": prompt, "type": "mscoco", "num_object": [["cat", 2]]} for prompt in prompts]
    metrics = score_file(tmp_path, "rows.json", json.dumps(rows))
    assert (metrics["format"], metrics["claimed"], metrics["right"]) == ("nsr-1k", 0.6667, 0.5)


def test_bench_parse_checks_relation_direction_for_hrs(tmp_path):
    rows = [
        "meta_prompt,obj1,obj2,obj3,obj4,rel1,rel2",
        "a pen under a cup and on a mat,pen,cup,mat,,under,on",
        "a cup under a pen,pen,cup,,,under,",
    ]
    assert score_file(tmp_path, "rows.csv", "\n".join(rows))["spatial: right"] == 0.5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "two cats and no dogs\nzwei Katzen\n"),
        ("list.tsv", 'Prompt\tNote\ntwo cats and no dogs\tx\n"zwei Katzen\ty\n'),
        ("list.jsonl", '{"prompt": "two cats and no dogs"}\n{"prompt": "zwei Katzen"}\n'),
    ],
)
def test_bench_parse_reads_prompt_lists_in_each_format(tmp_path, name, text):
    metrics = score_file(tmp_path, name, text)
    assert [metrics[key] for key in ("claimed", "crashes", "exact counts", "absences")] == [
        0.5,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize("text", ["", "{", '{"text": "a cat"}', "3"])
def test_bench_parse_names_the_file_when_invalid(tmp_path, text):
    with pytest.raises(InputError, match=r"bad\.jsonl"):
        score_file(tmp_path, "bad.jsonl", text)


def test_bench_parse_scores_objects_of_half_with_slips():
    metrics = bench_parse(Path("geneval"), half="tune", slips=True)
    assert metrics["prompts"] == 276
    assert metrics["claimed"] < 1
    assert metrics["objects right"] >= 0.95
