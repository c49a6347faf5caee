import json

import pytest

from redraft.bench.replay import bench_replay
from redraft.errors import InputError
from tests.support.drifting_editor import add_drift, draw_disc
from tests.support.synthetic_images import draw_scene


def test_bench_replay_measures_round_trip_against_clean_image(tmp_path, fake_settings):
    clean = draw_scene(("box", "blue", 190, 150))
    added = clean.copy()
    draw_disc("red", 60, 150)(added)
    images = {"clean": clean, "added": add_drift(added), "removed": add_drift(add_drift(clean))}
    for name, image in images.items():
        image.save(tmp_path / f"{name}.png")
    records = [
        {"before": "clean.png", "after": "added.png", "instruction": "add an apple"},
        {
            "before": "added.png",
            "after": "removed.png",
            "instruction": "remove the apple",
            "clean": "clean.png",
        },
    ]
    lines = [json.dumps(record | {"group": "scene"}) for record in records]
    (tmp_path / "index.jsonl").write_text("\n".join(lines))
    metrics = bench_replay(tmp_path, "all", print, **fake_settings)
    assert (metrics["kept"], metrics["round trips"]) == (1, 1)
    assert metrics["drifted pixels, paste-back"] < 0.01 < 0.9 < metrics["drifted pixels, editor"]
    assert (fake_settings["out"] / "sheet.png").exists()


@pytest.mark.parametrize("text", ["", "{", '{"before": "a.png"}'])
def test_bench_replay_names_index_file_when_it_is_invalid(text, tmp_path, fake_settings):
    (tmp_path / "index.jsonl").write_text(text)
    with pytest.raises(InputError, match=r"index\.jsonl"):
        bench_replay(tmp_path, "all", print, **fake_settings)
