"""Files in common dialects and encodings give the same rows as a clean file."""

import pytest

from redraft.errors import InputError
from redraft.interfaces.batch.api import dry_run
from tests.support.fake_batches import write_file
from tests.support.synthetic_images import draw_apples

CLEAN_CSV = 'prompt,seed,guidance\n"two red apples, 8k",4,7.5\na café table,5,\n'
EXPECTED_ROWS = [("two red apples, 8k", 4), ("a café table", 5)]


@pytest.fixture
def estimate_file(tmp_path):
    def estimate_content(content, name="rows.csv", **overrides):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return dry_run(path, preset="light", out=tmp_path / "out", **overrides)

    return estimate_content


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV,
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r").rstrip(),
        "prompt;seed;guidance\ntwo red apples, 8k;4;7,5\na café table;5;\n",
        "prompt\tseed\ntwo red apples, 8k\t4\na café table\t5\n",
        'sep=;\n PROMPT ; Seed ;;\n "two red apples, 8k"; 4.0;;\n;;;\n\na café table ; 5\n',
        CLEAN_CSV.replace("é t", "e\u0301\u00a0t").replace("5,\n", "5,NA\n"),
        "Prompts,,\nfor the spring catalogue,,\n,,\n" + CLEAN_CSV,
        'Seed,Note,Caption\n4,"one\ntwo","two red apples, 8k"\nSeed,Note,Caption\n5,,a café table',
    ],
)
def test_dry_run_reads_the_same_rows_in_every_csv_dialect(estimate_file, content):
    estimate = estimate_file(content)
    assert [(row.prompt, row.seed) for row in estimate.first_rows] == EXPECTED_ROWS
    assert not estimate.bad_rows


def test_dry_run_reads_the_same_rows_in_every_format(estimate_file):
    def read_rows(content, name):
        return [(row.prompt, row.seed) for row in estimate_file(content, name).first_rows]

    text = read_rows("a poster, text, 8k\r\n\r\n  a dog\r\n", "rows.TXT")
    assert [prompt for prompt, _ in text] == ["a poster, text, 8k", "a dog"]
    assert read_rows("prompt\na poster, text, 8k\na dog\n", "rows.csv") == text
    assert (
        read_rows('{"Prompt": "a poster, text, 8k", "seed": null}\n\n"a dog"', "rows.jsonl") == text
    )
    assert (
        read_rows('["a poster, text, 8k",\n {"text": "a dog", "image": NaN}]', "rows.json") == text
    )


def test_dry_run_keeps_quotes_in_a_tsv_cell(estimate_file):
    estimate = estimate_file('prompt\tid\n"Open" written on a sign\t1\na dog\t2\n', "rows.tsv")
    assert [row.prompt for row in estimate.first_rows] == ['"Open" written on a sign', "a dog"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('"a cat,1,,', "quotes"),
        ("a cat, asleep,1,,x", "5 cells"),
        (",1,,", "prompt is empty"),
        ("a cat,many,,", "seed='many'"),
        ("a cat,1.000,,", "ambiguous"),
        ("a cat,1,paint,", "Unknown task"),
        ("a cat,1,fix,", "need one"),
        ("a cat,1,,gone.png", "no image at"),
        ("a cat,1,,https://127.0.0.1/cat.png", "Download"),
        ("a cat left of a dog and the dog left of the cat,1,,", "left"),
        ("20 cats and 20 dogs and 20 cows and 20 hats and 20 cups and a fox,1,,", "at most 100"),
        ("cat " * 1200 + ",1,,", "Shorten it to 4000"),
    ],
)
def test_dry_run_reports_only_the_bad_row_with_its_line(estimate_file, row, cause):
    estimate = estimate_file(f"Title\nprompt,seed,task,image\na cow,1,,\n{row}\na dog,2,,\n")
    assert [row.line for row in estimate.first_rows] == [3, 5]
    [bad_row] = estimate.bad_rows
    assert bad_row.line == 4 and cause in bad_row.error


def test_dry_run_reports_only_the_invalid_json_lines(estimate_file):
    estimate = estimate_file('{"prompt": "a cat"\n[1]\n{"prompt": "a dog \\ud83d"}\n', "rows.jsonl")
    assert [row.line for row in estimate.bad_rows] == [1, 2]
    assert [row.prompt for row in estimate.first_rows] == ["a dog ?"]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (CLEAN_CSV.encode("cp1252"), "rows.csv", "not UTF-8"),
        (CLEAN_CSV.encode("utf-16"), "rows.csv", "not UTF-8"),
        ("a cat".encode("utf-16-le"), "rows.txt", "not UTF-8"),
        ("a cat,1\na dog,2\n", "rows.csv", "no column named prompt"),
        ("prompt,Prompt\na cat,a dog\n", "rows.csv", "two columns"),
        ("prompt\n\n", "rows.csv", "no rows"),
        ("a cat", "rows.xlsx", ".csv"),
    ],
)
def test_dry_run_names_the_cause_when_a_file_is_unusable(estimate_file, content, name, cause):
    with pytest.raises(InputError, match=cause):
        estimate_file(content, name)


def test_dry_run_keeps_seeds_when_rows_move_and_varies_them_when_rows_repeat(estimate_file):
    first_seeds = [row.seed for row in estimate_file("a cat\na dog\na cat\n", "a.txt").first_rows]
    moved_seeds = [row.seed for row in estimate_file("a cow\na dog\na cat\n", "b.txt").first_rows]
    assert len(set(first_seeds)) == 3 and moved_seeds[1:] == [first_seeds[1], first_seeds[0]]
    assert estimate_file("a cat\n", "a.txt", seed=1).first_rows[0].seed != first_seeds[0]


def test_dry_run_takes_the_seed_from_a_flag_unless_a_column_has_one(estimate_file):
    estimate = estimate_file("prompt,seed\na cat --seed 7,\na cat --seed 7,8\n", "a.csv")
    assert [row.seed for row in estimate.first_rows] == [7, 8]


def test_dry_run_pairs_images_with_captions_when_the_source_is_a_directory(tmp_path):
    directory = tmp_path / "photos"
    (directory / "фрукты").mkdir(parents=True)
    for name in ("a b.JPG", "фрукты/林檎.png", "bare.webp", ".hidden.png"):
        draw_apples(1).save(directory / name)
    (directory / "a b.txt").write_text("\ufeffone red\r\napple\r\n", encoding="utf-8")
    (directory / "фрукты/林檎.png.caption").write_text("an apple")
    estimate = dry_run(directory, task="check", preset="light", out=directory / "out")
    assert [(row.source, row.prompt, row.task) for row in estimate.first_rows] == [
        ("a b.JPG", "one red apple", "check"),
        ("фрукты/林檎.png", "an apple", "check"),
    ]
    assert [row.error for row in estimate.bad_rows] == [
        "bare.webp has no caption and no embedded prompt. "
        "Give a prompt, or write it in bare.txt beside the image."
    ]
    assert not (directory / "out").exists()


def test_dry_run_estimates_image_and_paid_call_counts(estimate_file, tmp_path):
    hosted_settings = {"generator": "openai", "samples": 2, "rounds": 2, "max_paid_calls": 5}
    estimate = estimate_file("a cat\na dog\n", "rows.txt", **hosted_settings)
    assert (estimate.to_run, estimate.least_pictures, estimate.most_pictures) == (4, 4, 12)
    assert (estimate.least_paid_calls, estimate.most_paid_calls) == (4, 20)
    assert (
        estimate_file("a cat\na dog\n", "rows.txt", budget=7, **hosted_settings).most_paid_calls
        == 7
    )
    assert estimate_file("a cat\n", "rows.txt").most_paid_calls == 0


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("Prompts,Category\na cat,pets\na dog,caption\na cow,farm\n", "rows.csv"),
        ("Category;Text\npets;a cat\nprompt;a dog\nfarm;a cow\n", "rows.csv"),
        ("Prompts\n\nprompt\na cat\na dog\na cow\n", "rows.csv"),
        ('{"prompts": ["a cat", "a dog", "a cow"]}', "rows.json"),
        ("```text\na cat\na dog\na cow\n```\n", "rows.txt"),
        ('{\n "rows": [\n  {"prompt": "a cat"},\n  "a dog",\n  "a cow"\n ]\n}\n', "rows.json"),
    ],
)
def test_dry_run_reads_every_row(estimate_file, content, name):
    estimate = estimate_file(content, name)
    assert [row.prompt for row in estimate.first_rows] == ["a cat", "a dog", "a cow"]
    assert not estimate.bad_rows


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("Prompts\na cat\ncaption\na dog\n", "rows.csv", "line 1 or line 3"),
        ("Prompts\na cat\na poster, caption\na dog\n", "rows.csv", "line 1 or line 3"),
        ("Prompts,Kind\na cat,x\ntext,image\na dog,y\n", "rows.csv", "line 1 or line 3"),
        ("Idea,Kind\na cat,x\na dog,caption\na cow,y\n", "rows.csv", "no header"),
        ('{"seed": 1, "prompts": ["a cat"]}', "rows.json", "one JSON object"),
        ('{\n "prompts": [\n  "a cat",\n', "rows.json", "not JSON"),
    ],
)
def test_dry_run_names_the_cause_when_rows_could_be_dropped(estimate_file, content, name, cause):
    with pytest.raises(InputError, match=cause):
        estimate_file(content, name)


def test_dry_run_reports_a_bad_row_when_stray_quotes_would_merge_rows(estimate_file):
    estimate = estimate_file('prompt,seed\n"a cat,1\na dog,2\na nail of 5",3\n')
    assert [(row.prompt, row.seed) for row in estimate.first_rows] == [
        ("a dog", 2),
        ('a nail of 5"', 3),
    ]
    assert [row.line for row in estimate.bad_rows if "quotes" in row.error] == [2]


def test_dry_run_lists_the_lines_when_a_cell_spans_several(estimate_file):
    messages = []
    estimate = estimate_file('prompt,seed\n"a cat, asleep\non a mat",1\n', progress=messages.append)
    assert [row.prompt for row in estimate.first_rows] == ["a cat, asleep\non a mat"]
    assert "several lines: 2-3" in messages[0]


def test_dry_run_reports_bad_rows_when_a_json_row_holds_several_prompts(estimate_file):
    text = '{"prompt": ["a cat", "a dog"]}\n{"prompt": "a cat", "prompt": "a dog"}\n'
    array_row, repeated_key_row = estimate_file(text, "rows.jsonl").bad_rows
    assert "array" in array_row.error and "repeats the key" in repeated_key_row.error


def test_dry_run_reads_each_directory_once_when_symlinks_lead_to_it(tmp_path):
    root, messages = tmp_path / "photos", []
    for directory in (root / "own", tmp_path / "elsewhere"):
        write_file(directory / "a.txt", "an apple")
        write_file(directory / "results.jsonl", "the user's own")
        draw_apples(1).save(directory / "a.png")
    links = {"linked": "../elsewhere", "alias": "own", "loop": ".", "up": "..", "broken": "gone"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    estimate = dry_run(root, preset="light", out=tmp_path / "out", progress=messages.append)
    assert [row.source for row in estimate.first_rows] == ["linked/a.png", "own/a.png"]
    assert len(messages) == 4 and all(message.startswith("Skipping") for message in messages)
