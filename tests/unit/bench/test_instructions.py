import pytest

from redraft.bench.instructions import bench_instructions, read_instructions
from redraft.errors import InputError


def test_bench_instructions_reports_accepted_fraction(tmp_path):
    path = tmp_path / "edits.jsonl"
    path.write_text('{"instruction": "flip the cup"}\n\n{"instruction": "juggle the cup"}\n')
    metrics = bench_instructions(read_instructions(path))
    assert (metrics["instructions"], metrics["accepted"], metrics["commands: flip"]) == (2, 0.5, 1)


def test_read_instructions_returns_nothing_for_prompt_file(tmp_path):
    path = tmp_path / "prompts.jsonl"
    path.write_text('{"prompt": "a cup"}\n')
    assert read_instructions(path) == []


def test_read_instructions_names_row_when_instruction_is_missing(tmp_path):
    path = tmp_path / "edits.jsonl"
    path.write_text('{"instruction": "flip the cup"}\n{"prompt": "a cup"}\n')
    with pytest.raises(InputError, match="Row 2"):
        read_instructions(path)
