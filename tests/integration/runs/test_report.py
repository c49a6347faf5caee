"""The HTML report, in headless Chromium."""

import shutil
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import redraft
from tests.support.browser import launch_browser
from tests.support.fake_backends import ScriptedGenerator, create_fake_settings
from tests.support.synthetic_images import draw_apples, draw_scene

MARKUP = "<img src=x onerror=\"document.title='hit'\"></title><script>document.title='hit'</script>"
# In a comment line, since unparsed words beside a count would prevent the edit.
PROMPT = f"two apples\n# {MARKUP}, {'w' * 150}"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    generator = ScriptedGenerator(
        draw_scene(("box", "blue", 99, 99)), draw_apples(3), photographic=False
    )
    settings = create_fake_settings(tmp_path_factory.mktemp("runs"), generator=generator)
    return redraft.generate(PROMPT, **settings)


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.mark.parametrize("width", [1280, 360])
def test_render_report_is_self_contained_and_fits_the_viewport(result, browser, tmp_path, width):
    report_copy = shutil.copy(result.report, tmp_path / "report_copy.html")
    page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
    requests, console_messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))
    page.goto(report_copy.as_uri())

    assert page.text_content("h1") == PROMPT and page.title() != "hit"
    assert (page.locator("script").count(), requests, console_messages) == (
        1,
        [report_copy.as_uri()],
        [],
    )
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 5
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    _, rewrite, edit = page.locator(".round").all_inner_texts()
    assert "wrong as a whole" in rewrite and result.rounds[0].wording.prompt in rewrite
    assert str(result.rounds[1].operations[0]) in edit
    assert f"{result.rounds[1].cost.detector_passes} detector pass" in edit
    assert all(scene_object.label in edit for scene_object in result.rounds[1].layout.things)

    def is_displayed(path):
        screenshot = Image.open(BytesIO(page.locator(".compare").screenshot())).convert("RGB")
        difference = np.abs(
            np.asarray(screenshot.resize((256, 256)), int) - np.asarray(Image.open(path))
        )
        return (difference.max(axis=2) > 60).mean() < 0.04  # The divider differs.

    first_image = result.run_dir / result.first.image
    page.fill("input", "100")
    assert is_displayed(first_image) and not is_displayed(result.image)
    page.fill("input", "0")
    assert is_displayed(result.image) and not is_displayed(first_image)


def test_repr_html_embeds_each_candidate_and_escapes_markup(result):
    view = result._repr_html_()
    assert view.count("data:image/jpeg") == 3 and "<script" not in view and "&lt;script" in view


def test_render_report_escapes_markup_when_it_is_in_a_finding(tmp_path):
    result = redraft.check(
        draw_apples(2), f"two apples, {MARKUP}", **create_fake_settings(tmp_path)
    )
    assert any("<" in finding.requirement for finding in result.findings)
    page = result.report.read_text(encoding="utf-8")
    for html in (page, result._repr_html_()):
        assert "<img src=x" not in html and "<script>document" not in html
