"""A batch overwrites and deletes only the files that it wrote."""

import json
import shutil

import pytest
from PIL import ExifTags, Image

import redraft
from redraft.errors import InputError
from redraft.interfaces import gallery
from redraft.interfaces.batch.api import dry_run, run_batch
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


@pytest.mark.parametrize(
    "name",
    [
        *("results.jsonl", "summary.csv", "gallery.html", "gallery-2.html", "paid.json"),
        *("dataset/train/metadata.jsonl", "dataset/labels.txt", "dataset"),
    ],
)
@pytest.mark.parametrize("has_runs_directory", [False, True])
def test_run_batch_refuses_before_any_work_when_a_user_file_conflicts(
    tmp_path, output_directory, monkeypatch, name, has_runs_directory
):
    monkeypatch.setattr(gallery, "ITEMS_PER_PAGE", 1)
    write_file(output_directory / name, '{"file_name": "mine.png"}\n')
    if has_runs_directory:
        write_file(output_directory / "runs/exp-1/log.txt", "mine")
    original_content = read_tree(output_directory)
    for function in (dry_run, run_batch):
        with pytest.raises(InputError, match=f"{name.partition('/')[0]}.* not written by this"):
            function(
                write_seeded_rows(tmp_path, 2),
                export=True,
                **create_batch_settings(output_directory),
            )
    assert read_tree(output_directory) == original_content and not read_call_log(output_directory)


def test_run_batch_keeps_user_files_when_it_prunes_runs_and_exports(tmp_path, output_directory):
    user_files = [
        write_file(output_directory / name, "mine") for name in ("runs/a/b.png", "gallery-2.html")
    ]
    run_batch(
        write_seeded_rows(tmp_path, 3), export=True, **create_batch_settings(output_directory)
    )
    run_directory = output_directory / read_result_rows(output_directory)[0]["run_dir"]
    exports = [
        output_directory / "dataset/train" / f"{row['run_dir'][5:]}.png"
        for row in read_result_rows(output_directory)
    ]
    user_files += [
        write_file(path, "mine")
        for path in [
            *(run_directory / name for name in ("notes.txt", "round-0-0123abcd.png")),
            output_directory / "dataset/train/extra.png",
            *exports[:2],
        ]
    ]
    summary = run_batch(
        write_seeded_rows(tmp_path, 1),
        export=True,
        keep="final",
        **create_batch_settings(output_directory),
    )
    assert summary.all_met and not (run_directory / "report.html").exists()
    assert {path.read_text() for path in user_files} == {"mine"}
    assert not exports[2].exists()


@pytest.mark.parametrize("name", ["summary.csv", "dataset/train/metadata.jsonl"])
def test_run_batch_refuses_when_the_user_edited_an_output(tmp_path, output_directory, name):
    source = write_seeded_rows(tmp_path, 1)
    run_batch(source, export=True, **create_batch_settings(output_directory))
    edited = write_file(
        output_directory / name, (output_directory / name).read_text() + "my note\n"
    )
    with pytest.raises(InputError, match="changed since"):
        run_batch(source, export=True, **create_batch_settings(output_directory))
    assert edited.rename(tmp_path / "kept").read_text().endswith("my note\n")
    assert run_batch(source, export=True, **create_batch_settings(output_directory)).reused == 1


def test_run_batch_stops_when_a_user_file_appears_during_the_run(tmp_path, output_directory):
    def write_summary(message):
        if message.startswith("[1/"):
            write_file(output_directory / "summary.csv", "mine")

    summary = run_batch(
        write_seeded_rows(tmp_path, 1),
        progress=write_summary,
        **create_batch_settings(output_directory),
    )
    assert "summary.csv" in summary.stopped
    assert (output_directory / "summary.csv").read_text() == "mine"


def test_run_batch_keeps_both_results_when_sources_share_a_name(
    tmp_path, output_directory, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    settings = create_batch_settings(output_directory) | {"out": None}
    may = write_file(tmp_path / "may/list.txt", "two red apples\nthree red apples\n")
    june = write_file(tmp_path / "june/list.txt", "two red apples\n")
    first, second = run_batch(may, **settings), run_batch(june, **settings)
    assert (first.out.name, second.out.name) == ("list", "list-2")
    assert (len(read_result_rows(first.out)), len(read_result_rows(second.out))) == (2, 1)
    call_count = len(read_call_log(output_directory))
    moved = shutil.move(may.parent, tmp_path / "archive") / "list.txt"
    assert [run_batch(path, **settings).out for path in (june, moved)] == [second.out, first.out]
    assert len(read_call_log(output_directory)) == call_count


def test_run_batch_refuses_another_source_unless_it_has_every_row(tmp_path, output_directory):
    run_batch(
        write_file(tmp_path / "a.txt", "two red apples\n"),
        **create_batch_settings(output_directory),
    )
    original_content = read_tree(output_directory)
    other = write_file(tmp_path / "b.txt", "three red apples\n")
    with pytest.raises(InputError, match="another source"):
        run_batch(other, **create_batch_settings(output_directory))
    assert read_tree(output_directory) == original_content
    other.write_text("three red apples\ntwo red apples\n")
    assert run_batch(other, **create_batch_settings(output_directory)).reused == 1


def test_run_batch_backs_up_results_when_a_moved_source_lacks_a_row(tmp_path, output_directory):
    source = write_seeded_rows(tmp_path, 2)
    run_batch(source, **create_batch_settings(output_directory))
    original_content = (output_directory / "results.jsonl").read_bytes()
    renamed = write_seeded_rows(tmp_path, 1).rename(tmp_path / "renamed.csv")
    assert run_batch(renamed, **create_batch_settings(output_directory)).reused == 1
    assert (output_directory / "results.earlier-1.jsonl").read_bytes() == original_content


def test_open_run_names_only_existing_files_after_keep_final(tmp_path, output_directory):
    draw_apples(3).save(tmp_path / "a.png")
    source = write_file(tmp_path / "rows.csv", "prompt,image\ntwo apples,a.png\n")
    run_batch(source, keep="final", **create_batch_settings(output_directory))
    directory = output_directory / read_result_rows(output_directory)[0]["run_dir"]
    result = redraft.open_run(directory)
    [candidate] = result.candidates
    assert (candidate.image, candidate.changed) == ("final.png", "changed.png")
    assert [candidate.action for candidate in result.pruned_candidates] == ["first", "edit"]
    assert "data:image/jpeg" in result._repr_html_()
    text = (directory / "run.json").read_text()
    assert not any(stem in text for stem in ("round-", "boxes-", "changed-"))
    assert json.loads(text)["status"] == "met"


@pytest.mark.parametrize("path_kind", ["absolute", "parent", "symlink", "mask", "numeric_mask"])
def test_run_batch_refuses_an_outside_file_when_a_role_is_hosted(
    tmp_path, output_directory, path_kind
):
    outside, inside = tmp_path / "private/a.png", tmp_path / "batch/inside.png"
    for path in (outside, inside):
        path.parent.mkdir()
        draw_apples(1).save(path)
    for name in ("link.png", "1"):
        inside.with_name(name).symlink_to(outside)
    row = {
        "absolute": {"prompt": "one apple", "image": str(outside)},
        "parent": {"prompt": "one apple", "image": "../private/a.png"},
        "symlink": {"prompt": "one apple", "image": "link.png"},
        "mask": {"instruction": "remove it", "image": "inside.png", "target": "../private/a.png"},
        "numeric_mask": {"instruction": "remove it", "image": "inside.png", "target": "./1"},
    }[path_kind]
    source = write_file(inside.with_name("rows.jsonl"), json.dumps(row))
    assert run_batch(source, **create_batch_settings(output_directory)).error == 1
    assert "allow_folders" in read_result_rows(output_directory)[0]["error"]
    assert not any((output_directory / "runs").iterdir())
    assert (
        dry_run(
            source, allow_folders=outside.parent, **create_batch_settings(output_directory)
        ).to_run
        == 1
    )
    assert (
        dry_run(source, **create_batch_settings(output_directory, generator="builtin")).to_run == 1
    )


@pytest.mark.parametrize("prompt", ["three apples", "two apples"])
def test_run_batch_writes_private_images_without_a_location_when_the_source_is_private(
    tmp_path, output_directory, prompt
):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 8.0, 1.0)
    draw_apples(3).save(tmp_path / "a.jpg", exif=exif, quality=100)
    (tmp_path / "a.jpg").chmod(0o600)
    source = write_file(tmp_path / "rows.csv", f"prompt,image\n{prompt},a.jpg\n")
    assert run_batch(
        source, export=True, keep="final", **create_batch_settings(output_directory)
    ).all_met
    images = [path for path in output_directory.rglob("*") if path.suffix in (".png", ".jpg")]
    assert {path.parent.parent.name for path in images} == {"runs", "dataset"}
    assert not any(path.name.startswith("round-") for path in images)
    for path in images:
        assert path.stat().st_mode & 0o077 == 0
        assert not Image.open(path).getexif().get_ifd(ExifTags.IFD.GPSInfo)


def test_run_batch_refuses_another_source_and_user_files_in_a_format_1_directory(
    fake_settings, tmp_path
):
    fixture = REPOSITORY_ROOT / "tests" / "fixtures/format_1/batch"
    directory = shutil.copytree(fixture, tmp_path / "batch")
    output_directory = directory / "out"
    settings = fake_settings | {
        "out": output_directory,
        "generator": "openai",
        "size": 256,
        "budget": 0,
    }
    with pytest.raises(InputError, match="another source"):
        run_batch(write_file(tmp_path / "other.txt", "a box\n"), **settings)
    summary = write_file(output_directory / "summary.csv", "mine")
    with pytest.raises(InputError, match=r"summary\.csv"):
        run_batch(directory / "rows.csv", **settings)
    summary.unlink()
    estimate = dry_run(directory / "rows.csv", **settings)
    assert estimate.finished == 2 and not estimate.bad_rows
