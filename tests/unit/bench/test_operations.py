import json

import pytest

from redraft.bench.datasets.edit_cases import read_edit_cases
from redraft.bench.operations import bench_operations
from redraft.errors import InputError
from tests.support.synthetic_images import draw_scene


@pytest.fixture
def directory(tmp_path):
    """A box and an apple in each of two images. Only the first image's license allows reuse."""
    (tmp_path / "images").mkdir()
    for name in "ab":
        scene = draw_scene(("box", "brown", 70, 128), ("apple", "gray", 180, 128))
        scene.save(tmp_path / "images" / f"{name}.png")
    dataset = {
        "images": [
            {"id": name, "file_name": f"{name}.png", "width": 256, "height": 256, "license": number}
            for name, number in [("a", 4), ("b", 3)]
        ],
        "categories": [
            {"id": noun, "name": noun, "supercategory": ""} for noun in ("box", "apple")
        ],
        "annotations": [
            {"id": x, "image_id": name, "category_id": noun, "area": 1600, "iscrowd": 0}
            | {"segmentation": [[x - 20, 108, x + 20, 108, x + 20, 148, x - 20, 148]]}
            for name in "ab"
            for noun, x in [("box", 70), ("apple", 180)]
        ],
    }
    (tmp_path / "instances.json").write_text(json.dumps(dataset))
    return tmp_path


def test_bench_operations_runs_each_operation_on_reusable_photo(directory, fake_settings):
    metrics = bench_operations(directory, "all", 1, True, lambda message: None, **fake_settings)
    tried = [metrics[f"{name}: tried"] for name in ("recolor", "move", "resize", "copy", "swap")]
    assert tried == [2, 2, 2, 2, 1]
    assert metrics["recolor: met"] == 2
    assert (fake_settings["out"] / "sheet.png").exists()


def test_read_edit_cases_keeps_and_derives_instructions_of_sld_files(tmp_path):
    entry = {
        "input_fname": "a",
        "prompt": "flip it",
        "llm_parsed_prompt": {"objects": [["cup", []]]},
    }
    for name in ("sld_edits.json", "sld_corrections.json"):
        (tmp_path / name).write_text(json.dumps([entry]))
    claim = {"image": "images/a.png", "prompt": "a cup", "true": True}
    (tmp_path / "claims.jsonl").write_text(json.dumps(claim))
    first, *_, last = read_edit_cases(tmp_path, "tune")
    assert (first.instruction, last.instruction) == ("flip it", "add a cup")
    with pytest.raises(InputError, match="no object to edit"):
        read_edit_cases(tmp_path, "test")


def test_bench_operations_counts_unparsed_instruction_as_not_met(directory, fake_settings):
    entry = {"input_fname": "a", "prompt": "move the box until it overlaps"}
    (directory / "sld_edits.json").write_text(json.dumps([entry]))
    (directory / "sld_corrections.json").write_text("[]")
    claim = {"image": "images/a.png", "prompt": "a box", "true": True}
    (directory / "claims.jsonl").write_text(json.dumps(claim))
    metrics = bench_operations(directory, "all", 1, False, lambda message: None, **fake_settings)
    assert metrics == {"sld: tried": 1, "sld: met": 0}
