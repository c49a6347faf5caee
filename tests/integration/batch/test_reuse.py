"""A row is reused exactly when its inputs and the resolved models are the same."""

import os
import shutil

import pytest

import redraft
from redraft.interfaces.batch.api import dry_run, run_batch
from redraft.tools import registry
from redraft.tools.hosted import endpoint
from redraft.tools.memory import MachineMemory
from tests.support.fake_backends import ScriptedGenerator, create_fake_settings
from tests.support.fake_batches import (
    create_batch_settings,
    read_call_log,
    read_result_rows,
    read_tree,
    write_file,
    write_seeded_rows,
)
from tests.support.paths import REPOSITORY_ROOT
from tests.support.synthetic_images import draw_apples

FORMAT_1_BATCH = REPOSITORY_ROOT / "tests" / "fixtures/format_1/batch"


@pytest.fixture
def photo_rows(tmp_path):
    """Rows that use no generator, so that `generator` may have any value."""
    for count, name in enumerate("ab", start=1):
        write_file(tmp_path / f"photos/{name}.txt", "a red apple")
        draw_apples(count).save(tmp_path / f"photos/{name}.png")
    text = "prompt,image,task\none apple,photos/a.png,check\ntwo apples,photos/b.png,check\n"
    return write_file(tmp_path / "rows.csv", text)


def test_run_batch_reuses_rows_when_limits_or_the_device_change(tmp_path, output_directory):
    source = write_seeded_rows(tmp_path, 2)
    run_batch(source, **create_batch_settings(output_directory, deadline=500))
    for overrides in (
        {},
        {"deadline": 9},
        {"max_paid_calls": 3},
        {"device": "cpu"},
        {"timeout": 5},
    ):
        assert (
            run_batch(
                source, retry=True, **create_batch_settings(output_directory, **overrides)
            ).reused
            == 2
        )
    assert len(read_call_log(output_directory)) == 2


def test_run_batch_resumes_a_row_without_an_image_when_its_limit_is_raised(
    tmp_path, output_directory
):
    source = write_seeded_rows(tmp_path, 1)
    assert run_batch(source, **create_batch_settings(output_directory, max_paid_calls=0)).error == 1
    assert (
        run_batch(source, **create_batch_settings(output_directory, max_paid_calls=0)).reused == 1
    )
    assert run_batch(source, **create_batch_settings(output_directory)).all_met
    assert len(read_call_log(output_directory)) == 1


def test_run_batch_repeats_a_row_stopped_by_a_limit_only_with_retry_and_a_higher_limit(
    tmp_path, output_directory
):
    source = write_file(tmp_path / "rows.txt", "five red apples\n")
    run_batch(
        source, **create_batch_settings(output_directory, strategy="resample", max_paid_calls=1)
    )
    assert read_result_rows(output_directory)[0]["stop_reason"] == "budget"
    for limit, retry, expected_count in [(1, True, 0), (2, False, 0), (2, True, 1)]:
        settings = create_batch_settings(
            output_directory, strategy="resample", max_paid_calls=limit
        )
        assert dry_run(source, retry=retry, **settings).to_run == expected_count


def test_run_batch_resumes_a_row_without_its_deadline_when_it_is_removed(
    tmp_path, output_directory
):
    source = write_seeded_rows(tmp_path, 1)
    assert (
        run_batch(source, budget=0, **create_batch_settings(output_directory, deadline=500)).pending
        == 1
    )
    assert run_batch(source, **create_batch_settings(output_directory)).all_met
    assert (
        redraft.open_run(
            output_directory / read_result_rows(output_directory)[0]["run_dir"]
        ).settings["deadline"]
        is None
    )


def test_run_batch_keeps_rows_and_exports_when_source_images_move(
    photo_rows, tmp_path, output_directory
):
    run_batch(photo_rows, export=True, **create_batch_settings(output_directory))
    original_content, dataset = read_tree(output_directory), read_tree(output_directory / "dataset")
    (tmp_path / "photos").rename(tmp_path / "archive")
    assert run_batch(photo_rows, export=True, **create_batch_settings(output_directory)).reused == 2
    assert read_tree(output_directory) == original_content
    photo_rows.write_text(photo_rows.read_text().replace("photos/", "archive/"))
    assert run_batch(photo_rows, export=True, **create_batch_settings(output_directory)).reused == 2
    assert read_tree(output_directory / "dataset") == dataset and len(dataset) == 3
    assert [row["source"] for row in read_result_rows(output_directory)] == [
        "archive/a.png",
        "archive/b.png",
    ]


def test_run_batch_keeps_a_row_when_its_image_leaves_a_source_directory(
    photo_rows, tmp_path, output_directory
):
    settings = create_batch_settings(output_directory, task="check", export=True)
    assert run_batch(tmp_path / "photos", **settings).met == 2
    dataset = read_tree(output_directory / "dataset")
    (tmp_path / "photos/b.png").rename(tmp_path / "b.png")
    for _ in range(2):
        assert run_batch(tmp_path / "photos", **settings).met == 2
    assert read_tree(output_directory / "dataset") == dataset


@pytest.mark.parametrize("name", ["model/unet/weights.safetensors", "ink.safetensors"])
def test_run_batch_reuses_rows_only_while_local_weights_are_equal(
    photo_rows, tmp_path, output_directory, name
):
    write_file(tmp_path / "model/unet/weights.safetensors", "1")
    lora = write_file(tmp_path / "ink.safetensors", "1")
    settings = create_batch_settings(
        output_directory, generator=tmp_path / "model", loras=[f"{lora}:0.5"]
    )
    run_batch(photo_rows, **settings)
    write_file(tmp_path / "model/README.md", "notes")
    weights = write_file(tmp_path / name, "1")
    assert run_batch(photo_rows, **settings).reused == 2
    modified_time = weights.stat().st_mtime_ns
    os.utime(write_file(weights, "2"), ns=(modified_time, modified_time))
    assert run_batch(photo_rows, **settings).reused == 0


def test_run_batch_compares_the_models_that_the_hardware_selects(
    photo_rows, output_directory, monkeypatch
):
    settings = create_batch_settings(output_directory, generator=None, preset=None, chat="none")
    monkeypatch.setattr(registry.BackendSet, "_memory", MachineMemory(0, 64))
    run_batch(photo_rows, **settings)
    assert read_result_rows(output_directory)[0]["models"]["generator"].startswith("builtin@")
    run_directory = output_directory / read_result_rows(output_directory)[0]["run_dir"]
    assert redraft.open_run(run_directory).settings["generator"] == "builtin"
    monkeypatch.setattr(registry.BackendSet, "_memory", MachineMemory(24, 64))
    assert dry_run(photo_rows, **settings).finished == 0
    for same_models in ({"preset": "light"}, {"generator": "builtin"}):
        assert dry_run(photo_rows, **settings | same_models).finished == 2


def test_run_batch_compares_the_default_hosted_model(photo_rows, output_directory, monkeypatch):
    run_batch(photo_rows, **create_batch_settings(output_directory, generator="openai"))
    name = f"openai:{endpoint.DEFAULT_MODELS['generator']}"
    assert read_result_rows(output_directory)[0]["models"]["generator"] == name
    monkeypatch.setitem(endpoint.DEFAULT_MODELS, "generator", "newer-model")
    assert (
        dry_run(photo_rows, **create_batch_settings(output_directory, generator="openai")).finished
        == 0
    )
    assert (
        dry_run(photo_rows, **create_batch_settings(output_directory, generator=name)).finished == 2
    )


def test_run_batch_compares_the_model_name_of_an_object(photo_rows, output_directory):
    generator = ScriptedGenerator()
    for name, expected_count in [("small", 0), ("small", 2), ("large", 0)]:
        generator.model_name = name
        summary = run_batch(
            photo_rows, **create_fake_settings(output_directory, generator=generator)
        )
        assert summary.reused == expected_count


def test_dry_run_finds_format_1_rows_when_limits_change(fake_settings, tmp_path):
    directory = shutil.copytree(FORMAT_1_BATCH, tmp_path / "batch")
    settings = fake_settings | {"out": directory / "out", "generator": "openai", "size": 256}
    for limits in ({"deadline": 600}, {}, {"max_paid_calls": 7, "device": "cpu"}):
        assert dry_run(directory / "rows.csv", export=True, **settings | limits).finished == 2
