import json

import pytest

from redraft.bench.removals import bench_removals, select_objects
from redraft.errors import InputError
from tests.support.synthetic_images import draw_scene

BOX_OUTLINE = [106, 106, 150, 106, 150, 150, 106, 150]
WIDE_OUTLINE = [106, 106, 190, 106, 190, 150, 106, 150]


@pytest.fixture
def directory(tmp_path):
    """Two images of a box. The second one's outline includes a part that no model can see."""
    (tmp_path / "images").mkdir()
    for name in "ab":
        draw_scene(("box", "red", 128, 128)).save(tmp_path / "images" / f"{name}.png")
    rows = [(0, BOX_OUTLINE, 1936, 0), (1, WIDE_OUTLINE, 3696, 0), (0, [], 9, 0), (0, [], 1936, 1)]
    dataset = {
        "images": [
            {"id": index, "file_name": f"{name}.png", "width": 256, "height": 256}
            for index, name in enumerate("ab")
        ],
        "categories": [{"id": 1, "name": "box", "supercategory": "outdoor"}],
        "annotations": [
            {"id": index, "image_id": image_id, "category_id": 1, "area": area}
            | {"segmentation": [outline], "iscrowd": is_crowd}
            for index, (image_id, outline, area, is_crowd) in enumerate(rows)
        ],
    }
    (tmp_path / "instances.json").write_text(json.dumps(dataset))
    claim = {"image": "images/a.png", "prompt": "a box", "true": True}
    (tmp_path / "claims.jsonl").write_text(json.dumps(claim))
    return tmp_path


def test_select_objects_skips_small_objects_and_crowds_in_disjoint_halves(directory):
    halves = [[each.id for each in select_objects(directory, half)] for half in ("tune", "test")]
    assert halves == [[0], [1]]


def test_bench_removals_counts_an_untouched_outline_when_met(directory, fake_settings):
    metrics = bench_removals(directory, "all", 1, lambda message: None, **fake_settings)
    assert (metrics["removals"], metrics["met"]) == (2, 1)
    assert metrics["met, with over 1% of the outline untouched"] == 0.5
    assert (fake_settings["out"] / "sheet.png").exists()


@pytest.mark.parametrize("content", ["", "[]", '{"images": []}'])
def test_select_objects_raises_when_annotations_are_malformed(directory, content):
    (directory / "instances.json").write_text(content)
    with pytest.raises(InputError, match="as COCO annotations"):
        select_objects(directory, "all")


@pytest.mark.parametrize("coordinate", ["null", "NaN", '"n/a"'])
def test_select_objects_raises_when_a_coordinate_is_not_a_number(directory, coordinate):
    path = directory / "instances.json"
    path.write_text(path.read_text().replace("190", coordinate))
    with pytest.raises(InputError, match="number"):
        select_objects(directory, "all")
