"""A row that format 1 stored keeps its key, although its text is now read differently."""

from pathlib import Path

import pytest

from redraft.interfaces.batch.input_row import InputRow
from redraft.interfaces.batch.jobs import JobFactory
from redraft.interfaces.batch.options import BatchOptions
from redraft.settings import Settings

CAPTION = "a cat Negative prompt: blurry Steps: 20"


def create_job(input_row, stored_stems=()):
    factory = JobFactory(Path(), BatchOptions(), Settings(), {}, [{}], stored_stems)
    [job] = factory.create_jobs([input_row])
    return job


@pytest.mark.parametrize(
    ("input_row", "expected_prompt"),
    [
        (InputRow(1, {"prompt": "a cat --seed 7"}), "a cat --seed 7"),
        (InputRow(1, {"prompt": "a cat", "image": "a.png"}, format_1_caption=CAPTION), CAPTION),
    ],
)
def test_create_jobs_keeps_the_format_1_reading_only_if_stored(
    input_row, expected_prompt, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("redraft.interfaces.batch.jobs.extract_flag_settings", lambda prompt: {})
        stored_job = create_job(InputRow(1, input_row.cells | {"prompt": expected_prompt}))
    assert create_job(input_row, stored_job.format_1_stems) == stored_job
    assert create_job(input_row).key != stored_job.key
