"""Every interface uses an image's own prompt when none is given."""

import pytest

import redraft
from redraft.errors import InputError
from redraft.graph import build
from redraft.interfaces.batch.api import run_batch
from tests.support.fake_batches import read_result_rows
from tests.support.synthetic_images import draw_apples, save_with_text


@pytest.fixture
def image(tmp_path):
    (tmp_path / "images").mkdir()
    parameters = "two apples\nNegative prompt: blurry\nSteps: 20, Seed: 1"
    return save_with_text(draw_apples(3), tmp_path / "images/a.png", parameters=parameters)


def get_prompts(result):
    return result.prompt, result.settings["negative_prompt"]


def test_fix_uses_the_embedded_prompts_unless_overridden(image, fake_settings):
    result = redraft.fix(image, **fake_settings)
    assert (result.status, *get_prompts(result)) == ("met", "two apples", "blurry")
    assert get_prompts(redraft.check(image, "an apple", **fake_settings)) == ("an apple", "")
    assert get_prompts(redraft.check(image, negative_prompt="dark", **fake_settings))[1] == "dark"


def test_graph_uses_the_embedded_prompts(image, fake_settings):
    graph = build(**fake_settings).compile()
    output = graph.invoke({"image": image, "task": "check"}, context={"negative_prompt": ""})
    assert get_prompts(output["result"]) == ("two apples", "blurry")


def test_check_raises_and_writes_nothing_without_any_prompt(fake_settings):
    with pytest.raises(InputError, match="no embedded prompt"):
        redraft.check(draw_apples(1), **fake_settings)
    assert not fake_settings["out"].exists()


def test_tool_refuses_a_sidecar_outside_the_allowed_directories(image, fake_settings, tmp_path):
    (tmp_path / "private.txt").write_text("secret")
    tool = redraft.as_tool(allow_folders=[image.parent], **fake_settings)
    assert "two apples" in str(tool.invoke({"image": str(image), "task": "check"}))
    image.with_suffix(".txt").symlink_to(tmp_path / "private.txt")
    reply = str(tool.invoke({"image": str(image), "task": "check"}))
    assert "outside the allowed" in reply and "secret" not in reply


def test_run_batch_uses_own_prompts_or_the_prompt_option(image, fake_settings):
    save_with_text(draw_apples(2), image.with_name("b.png"), parameters="two apples")
    output_directory = run_batch(image.parent, task="check", **fake_settings).out
    first_row, second_row = read_result_rows(output_directory)
    assert first_row["score"] < second_row["score"]
    run_directory = output_directory / first_row["run_dir"]
    assert get_prompts(redraft.open_run(run_directory)) == ("two apples", "blurry")
    gallery = (output_directory / "gallery.html").read_text()
    assert gallery.index("b.png") < gallery.index("a.png")
    assert (
        (output_directory / "summary.csv")
        .read_text()
        .split()[-1]
        .endswith(f",{second_row['score']}")
    )
    run_batch(image.parent, task="check", prompt="three apples", **fake_settings)
    assert [row["status"] for row in read_result_rows(output_directory)] == ["met", "unmet"]
