"""The web page, in headless Chromium, against the real server."""

import base64
import re
from threading import Event
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from redraft.interfaces.batch.api import run_batch
from redraft.tools.meter import announce, check_limits
from tests.support.browser import WebServer, launch_browser
from tests.support.fake_backends import ScriptedGenerator, ShapeDetector, create_fake_settings
from tests.support.synthetic_images import (
    compute_foreground_mask,
    draw_apples,
    save_with_text,
)

MARKUP = "<img src=x onerror=alert(1)>"
APPLE_CENTERS = [(40, 70), (124, 70), (208, 70)]
TRANSFER_SCRIPT = """([type, files]) => {
  const transfer = new DataTransfer();
  for (const [name, data] of files) {
    transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
  }
  document.body.dispatchEvent(type === "paste"
    ? new ClipboardEvent(type, { clipboardData: transfer, bubbles: true })
    : new DragEvent(type, { dataTransfer: transfer, bubbles: true }));
}"""

expect.set_options(timeout=60_000)


class DownloadingGenerator(ScriptedGenerator):
    """Reports a download, which lasts until `is_downloaded` is set or the run is cancelled."""

    def __init__(self):
        super().__init__(draw_apples(2), photographic=False)
        self.is_downloaded = Event()

    def generate(self, drawing):
        announce("Downloading the generator", "download")
        while not self.is_downloaded.wait(0.02):
            check_limits()
        return super().generate(drawing)


@pytest.fixture(scope="module")
def browser_context():
    with launch_browser() as browser:
        yield browser.new_context(viewport={"width": 900, "height": 600}, reduced_motion="reduce")


@pytest.fixture
def server(fake_settings, tmp_path):
    (tmp_path / "allowed").mkdir()
    with WebServer(**fake_settings, allow_folders=tmp_path / "allowed") as server:
        yield server


@pytest.fixture
def page(browser_context, server):
    """Fails the test on a script error, a policy violation or a request to another server."""
    page, problems = browser_context.new_page(), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: "Policy" in message.text and problems.append(message.text))
    page.on("request", lambda r: r.url.startswith(server.url) or problems.append(r.url))
    page.goto(server.url)
    expect(page.locator("#prompt")).to_be_focused()
    yield page
    page.close()
    assert not problems


@pytest.fixture
def photo(tmp_path):
    return save_with_text(draw_apples(3), tmp_path / "photo.png", parameters="two apples")


def transfer_files(page, event_type, *paths):
    files = [(path.name, base64.b64encode(path.read_bytes()).decode()) for path in paths]
    page.evaluate(TRANSFER_SCRIPT, [event_type, files])


def open_photo(page, photo):
    page.set_input_files("#image-file", photo)
    expect(page.locator("button.box")).to_have_count(3)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def submit_text(page, selector, text):
    page.fill(selector, text)
    page.press(selector, "Enter")


def restart_server(page, server, **overrides):
    server.stop()
    server.start(**overrides)
    page.reload()


def drag_pointer(page, *points):
    """Drag through `points`, which are pixels of a 256 x 256 image."""
    frame = page.locator("#frame").bounding_box()
    for index, (x, y) in enumerate(points):
        scale = frame["width"] / 256
        page.mouse.move(frame["x"] + x * scale, frame["y"] + y * scale, steps=2)
        if index == 0:
            page.mouse.down()
    page.mouse.up()


def download_step(page, step_count):
    """Wait for the history to have `step_count` steps, and download the current one."""
    expect(page.locator(".step")).to_have_count(step_count)
    expect(page.locator("#send")).to_be_enabled()
    with page.expect_download() as download:
        page.click("#download")
    return Image.open(download.value.path())


def list_boxes(image):
    return sorted(detection.box.xyxy for detection in ShapeDetector().detect(image, []))


def test_generate_shows_findings_highlights_and_comparison(page):
    expect(page.get_by_text("Drop, paste or choose an image")).to_be_visible()
    prompt = f"two apples\n# {MARKUP}"
    submit_text(page, "#prompt", prompt)
    expect(page.locator(".verdict-heading")).to_contain_text(re.compile(r"^met\d\.\d\d"))
    assert page.text_content(".step p") == prompt and not page.locator("img[src=x]").count()
    page.get_by_title("Round 0: unmet").click()
    page.locator(".finding", has=page.locator(".unmet")).click()
    expect(page.locator(".highlight")).to_have_count(3)
    assert page.inner_text("#frame").strip() == ""

    page.get_by_title("Round 1: met, kept").click()
    page.keyboard.press("m")
    page.keyboard.press("c")
    expect(page.locator("#before-image")).to_have_js_property("naturalWidth", 256)
    expect(page.locator("#change-mask image")).to_have_attribute("href", re.compile("changed-1"))
    expect(page.locator("#change-layer")).to_be_visible()
    assert len(list_boxes(download_step(page, 1))) == 2
    with page.expect_popup() as report:
        page.click("text=Report")
    expect(report.value.locator("h1")).to_have_text(prompt)
    report.value.close()
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_direct_edits_change_the_selected_object_and_undo(page, photo):
    transfer_files(page, "drop", photo)
    expect(page.locator("#prompt")).to_have_value("two apples")
    expect(page.locator("button.box")).to_have_count(3)
    drag_pointer(page, APPLE_CENTERS[1])
    click_button(page, "Remove")
    assert [box[0] for box in list_boxes(download_step(page, 2))] == [18, 186]

    drag_pointer(page, APPLE_CENTERS[0])
    click_button(page, "Recolor green")
    image = download_step(page, 3).convert("RGB")
    assert [np.argmax(image.getpixel(APPLE_CENTERS[index])) for index in (0, 2)] == [1, 0]

    drag_pointer(page, APPLE_CENTERS[2], (124, 150))
    drag_pointer(page, (146, 172), (168, 194))  # The bottom right corner.
    click_button(page, "Apply move")
    boxes = list_boxes(download_step(page, 4))
    assert np.allclose(boxes, [(18, 48, 63, 93), (102, 128, 169, 195)], atol=3)

    page.locator("button.box").last.focus()
    for key in ["ArrowRight"] * 8 + ["Enter"]:
        page.keyboard.press(key)
    assert np.allclose([box[0] for box in list_boxes(download_step(page, 5))], [18, 143], atol=3)

    for _ in range(4):
        page.keyboard.press("Control+z")
    assert download_step(page, 5).tobytes() == draw_apples(3).tobytes()
    click_button(page, "Redo")
    page.reload()
    assert len(list_boxes(download_step(page, 5))) == 2


def test_brush_removes_the_painted_region_except_erased_strokes(page, photo):
    transfer_files(page, "paste", photo)
    expect(page.locator("button.box")).to_have_count(3)
    page.keyboard.press("b")
    page.fill("#brush-size", "26")
    drag_pointer(page, APPLE_CENTERS[0])
    drag_pointer(page, (205, 70), (211, 70))
    click_button(page, "Erase")
    drag_pointer(page, APPLE_CENTERS[0])
    click_button(page, "Remove")
    mask = compute_foreground_mask(download_step(page, 2))
    assert [mask[y, x] for x, y in APPLE_CENTERS] == [True, True, False]


def test_follow_up_edits_answers_retries_undoes_and_explains_a_decline(page, photo, server):
    open_photo(page, photo)
    submit_text(page, "#follow-up", "how many apples are there?")
    expect(page.locator("#edit-job")).to_contain_text(re.compile("I found (3|three) apples"))
    submit_text(page, "#follow-up", "remove the apple")
    expect(page.locator("#edit-job")).to_contain_text("The edit was declined")
    expect(page.locator("#edit-job")).to_contain_text("Select the object")

    drag_pointer(page, APPLE_CENTERS[0])
    page.press("#follow-up", "Enter")
    assert [box[0] for box in list_boxes(download_step(page, 2))] == [102, 186]
    first_url = page.url
    submit_text(page, "#follow-up", "try again")
    expect(page.locator("#follow-up")).to_have_value("")
    assert len(list_boxes(download_step(page, 2))) == 2 and page.url != first_url
    submit_text(page, "#follow-up", "undo")
    expect(page.locator(".step[aria-current]")).to_contain_text("photo.png")


def test_approval_shows_the_plan_on_the_image_and_accepts_a_corrected_answer(page, photo):
    open_photo(page, photo)
    page.click("#options summary")
    page.get_by_label("Ask before edits").check()
    submit_text(page, "#follow-up", "remove the left apple")
    expect(page.locator(".is-deleted")).to_have_count(1)
    page.reload()  # The run keeps waiting.
    page.click(".is-deleted")
    click_button(page, "Keep")
    click_button(page, "Accept")
    expect(page.locator("#edit-job")).to_contain_text("leave nothing to edit")
    expect(page.locator(".is-deleted")).to_have_count(1)
    drag_pointer(page, APPLE_CENTERS[2], (208, 170))
    click_button(page, "Accept")
    assert np.allclose(
        [box[:2] for box in list_boxes(download_step(page, 2))], [(102, 48), (186, 148)], atol=2
    )


def test_approval_of_a_new_image_takes_a_prompt_and_stop_keeps_the_best_image(page, server):
    generator = ScriptedGenerator(draw_apples(0), draw_apples(3), photographic=False)
    restart_server(page, server, generator=generator, approve=True)
    submit_text(page, "#prompt", "two apples")
    page.get_by_label("Proposed prompt").fill("a pair of apples")
    click_button(page, "Accept")
    expect(page.locator(".is-deleted")).to_be_visible()
    click_button(page, "Stop")
    expect(page.locator("#edit-job")).to_contain_text("best image so far")
    assert generator.drawings[1].prompt == "a pair of apples"
    assert len(list_boxes(download_step(page, 1))) == 3


def test_run_streams_a_download_cancels_and_resumes_after_a_restart(page, server):
    restart_server(page, server, generator=DownloadingGenerator())
    page.click("#runs-link")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    page.click("text=Start with a prompt")
    submit_text(page, "#prompt", "two apples")
    expect(page.get_by_text("Each model is downloaded once")).to_be_visible()
    click_button(page, "Cancel")
    expect(page.locator("#edit-job")).to_have_text("Cancelled")

    click_button(page, "Generate")
    expect(page.get_by_text("Downloading the generator")).to_be_visible()
    server.stop()
    expect(page.locator("#connection-notice")).to_be_visible()
    expect(page.locator("#connection-notice")).to_contain_text("redraft web")
    # A killed process leaves its checkpoint, as does a node that raises an unexpected error.
    [job] = server.app.state.jobs.list_active_jobs()
    generator = server.app.state.workspace.settings.generator
    generator.images = [RuntimeError("killed")]
    generator.is_downloaded.set()
    while job.is_active:
        page.wait_for_timeout(20)
    server.start()
    expect(page.locator("#edit-job")).to_contain_text("The server was restarted")
    expect(page.locator("#connection-notice")).to_be_hidden()
    page.click("#runs-link")
    click_button(page, "Resume")
    expect(page.locator(".verdict-heading .tag")).to_have_text("met")

    page.click("#runs-link")
    restart_server(page, server)
    page.click("#runs a")
    assert len(list_boxes(download_step(page, 1))) == 2


def export_archive(page):
    with page.expect_download() as download:
        page.click("#export")
    with ZipFile(download.value.path()) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_ranking_filters_culls_by_keyboard_and_exports_under_own_names(page, server, tmp_path):
    (tmp_path / "more").mkdir()
    images = {"a.png": draw_apples(3), "more/a.png": draw_apples(2), "é <b>.png": draw_apples(1)}
    for name, image in images.items():
        image.save(tmp_path / name)
    for name in ("broken.png", "notes.txt"):
        (tmp_path / name).write_text("text")
    transfer_files(
        page, "drop", *(tmp_path / name for name in [*images, "broken.png", "notes.txt"])
    )
    submit_text(page, "#rank-prompt", "exactly two apples")
    expect(page.locator("#rank-job")).to_contain_text("notes.txt is not an image")
    expect(page.locator("#items .tag")).to_have_text(["met", "unmet", "unmet", "error"])
    expect(page.locator("#items li").last.locator("small")).to_have_text(re.compile("^broken.png"))
    page.select_option("#fault-filter", index=1)
    expect(page.locator("#items .tag")).to_have_text(["unmet", "unmet"])
    page.select_option("#fault-filter", index=0)
    page.get_by_label("2 unmet").uncheck()
    expect(page.locator("#items .tag")).to_have_text(["met", "error"])
    page.get_by_label("2 unmet").check()

    for key in ["k", "k", "k", "ArrowLeft", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#item-dialog img")).to_have_js_property("naturalWidth", 256)
    page.keyboard.press("Escape")
    files = export_archive(page)
    assert files.keys() == {"a.png", "a-2.png", "é <b>.png"}
    assert files["a.png"] == (tmp_path / "more/a.png").read_bytes()
    page.keyboard.press("Home")
    with page.expect_response("**/api/marks"):
        page.keyboard.press("x")
    restart_server(page, server)
    assert export_archive(page) == {
        name: (tmp_path / name).read_bytes() for name in ("a.png", "é <b>.png")
    }


def test_open_batch_lists_it_and_opens_an_item_without_writing_to_it(page, tmp_path):
    (source := tmp_path / "photos").mkdir()
    for count in (1, 2):
        draw_apples(count).save(source / f"{count}.jpg")
    output_directory = tmp_path / "allowed/batch"
    settings = create_fake_settings(output_directory)
    run_batch(source, task="check", prompt="two apples", **settings)
    paths = set(output_directory.rglob("*"))
    page.click("#rank-link")
    submit_text(page, "#batch-path", str(source))
    expect(page.locator("#rank-job")).to_contain_text("--allow-folder")
    page.click("#batches a")
    expect(page.locator("#items p")).to_have_text(["2.jpg", "1.jpg"])
    page.keyboard.press("k")
    assert export_archive(page) == {"2.jpg": (source / "2.jpg").read_bytes()}
    page.locator("#items img").last.click()
    page.click("text=Findings and edits")
    expect(page.locator(".verdict-heading .tag")).to_have_text("unmet")
    assert set(output_directory.rglob("*")) == paths


@pytest.mark.models
def test_generate_shows_clickable_objects_with_real_models(page, server, fake_settings):
    server.settings = {"preset": "light", "out": fake_settings["out"], "seed": 3, "judge": "none"}
    restart_server(page, server, scorer="none")
    submit_text(page, "#prompt", "two red apples")
    expect(page.locator(".verdict-heading .tag")).to_have_text("met", timeout=300_000)
    expect(page.get_by_role("button", name="apple", exact=True)).to_have_count(2)
