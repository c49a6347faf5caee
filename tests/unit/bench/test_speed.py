"""The coverage of the timings. No test depends on elapsed time."""

import pytest

import redraft
from redraft.bench.speed import interfaces, runs
from redraft.bench.speed.full_size import compare_repairs, create_repairs
from redraft.bench.speed.parts import bench_speed
from redraft.errors import InputError
from tests.support import tiny_pipelines
from tests.support.synthetic_images import draw_apples, draw_scene


def test_bench_speed_times_each_node_operation_and_interface(fake_settings, monkeypatch):
    def create_sample_image(directory, size):
        draw_scene(("apple", "red", 60, 150)).save(path := directory / f"{size}.png")
        return path

    def run_command(command):
        result = redraft.fix(command[4], command[5], **fake_settings)
        return result.model_dump_json()

    for module in (runs, interfaces):
        monkeypatch.setattr(module, "create_sample_image", create_sample_image)
    monkeypatch.setattr(interfaces, "run_command", run_command)
    fake_settings["generator"].images = [draw_apples(1)]
    tables = bench_speed(["nodes", "operations", "interfaces"], print, [], 64, **fake_settings)
    node_table, operation_table, interface_table = tables.values()
    assert {"parse", "generate", "apply_latent_ops", "finish"} <= set(node_table)
    assert operation_table["delete"]["large / small"] > 0
    assert [*operation_table["swap"].values()] == ["declined", "declined", ""]
    assert list(interface_table) == ["Python", "CLI", "graph", "tool", "MCP", "web page"]
    assert all("declined" not in row.values() for row in interface_table.values())


@pytest.mark.parametrize(
    ("part", "message"),
    [("node", "`parts`: node"), ("rank", "needs `samples`"), ("full-size", "`plan`: paint")],
)
def test_bench_speed_raises_for_bad_arguments(fake_settings, part, message):
    with pytest.raises(InputError, match=message):
        bench_speed([part], print, ["paint"], 64, **fake_settings)


def test_compare_repairs_uses_under_a_tenth_of_the_passes_for_deletion(fake_settings, tmp_path):
    pipeline = tiny_pipelines.create_sd()
    for weights in pipeline.vae.decoder.conv_out.parameters():
        weights.data.mul_(0.1)
    pipeline.save_pretrained(tmp_path / "sd")
    repairs = create_repairs(**fake_settings | {"generator": tmp_path / "sd", "editor": "latent"})
    row = compare_repairs(repairs, ["delete"], 1, print)["delete"]
    assert (row["redraft passes"], row["SLD passes"]) == (14, 200)


def test_compare_repairs_alternates_the_order_on_unique_images():
    calls = []
    repairs = {
        method: lambda image, _, method=method: calls.append((method, image.tobytes()))
        for method in ("redraft", "SLD")
    }
    table = compare_repairs(repairs, ["delete", "move"], 1, print)
    methods, images = zip(*calls, strict=True)
    assert methods[3:] == ("SLD", "redraft", "redraft", "SLD")
    assert len(set(images)) == len(images)
    assert list(table) == ["delete", "move", "geometric mean"]
