"""`rank_images`: the order, the failures, and the files that it writes."""

import time
from threading import Barrier, Event

import pytest

import redraft
from redraft.errors import InputError, ModelError, StoppedError
from redraft.imaging.encoding import encode_png
from redraft.tools.meter import check_limits
from redraft.tools.roles import Capabilities
from tests.support.fake_backends import ShapeDetector
from tests.support.synthetic_images import draw_apples, save_with_text


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "images"
    (directory / "more").mkdir(parents=True)
    for name, count in {"a.png": 3, "more/a.png": 2}.items():
        save_with_text(draw_apples(count), directory / name, parameters="three apples")
    return directory


def test_rank_images_orders_by_score_and_reports_a_bad_file(directory, fake_settings):
    (directory / "<b>.png").write_text("not an image")
    with pytest.warns(UserWarning, match="<b>.png was not ranked"):
        ranking = redraft.rank_images(directory, "two apples", **fake_settings)
    assert [(result.source, result.input_index, result.status) for result in ranking] == [
        (directory / "more/a.png", 2, "met"),
        (directory / "a.png", 1, "unmet"),
    ]
    assert [failure.source for failure in ranking.failures] == [directory / "<b>.png"]
    page = ranking.gallery.read_text()
    assert page.index("more/a.png") < page.index("images/a.png") < page.index("&lt;b&gt;.png")
    best = ranking[0]
    names = {path.name for path in best.run_dir.iterdir()}
    assert names == {"final.png", "preview.jpg", "report.html", "run.json"}
    assert redraft.open_run(best.run_dir) == best.replace_fields(source=None, input_index=None)


def test_rank_images_identifies_pillow_images_by_index(fake_settings):
    messages, images = [], map(draw_apples, [1, 2])
    ranking = redraft.rank_images(images, "two apples", progress=messages.append, **fake_settings)
    assert [result.input_index for result in ranking] == [1, 0]
    assert messages[1].startswith("[2] images[1]: met")


def test_rank_images_accepts_bytes_and_a_result(directory, fake_settings):
    result = redraft.check(draw_apples(1), "two apples", **fake_settings)
    ranking = redraft.rank_images([result, (directory / "a.png").read_bytes()], **fake_settings)
    assert [(each.prompt, each.status) for each in ranking] == [
        ("three apples", "met"),
        ("two apples", "unmet"),
    ]
    assert len(redraft.rank_images(result, **fake_settings)) == 1


def test_copy_top_keeps_names_and_overwrites_nothing(directory, fake_settings, tmp_path):
    ranking = redraft.rank_images([directory], **fake_settings)
    (tmp_path / "a.png").write_text("mine")
    copies = ranking.copy_top(5, tmp_path)
    assert [path.name for path in copies] == ["a-2.png", "a-3.png"]
    assert copies[0].read_bytes() == (directory / "a.png").read_bytes()
    assert ranking.copy_top(5, tmp_path) == copies
    assert (tmp_path / "a.png").read_text() == "mine"


def test_rank_images_raises_after_repeated_model_failures(fake_settings):
    class FailingDetector:
        call_count = 0

        def detect(self, image, nouns):
            self.call_count += 1
            raise ModelError("offline")

    detector = fake_settings["detector"] = FailingDetector()
    with pytest.raises(ModelError, match="offline"):
        redraft.rank_images([draw_apples(1)] * 5, "an apple", **fake_settings)
    assert detector.call_count == 3 and not any(fake_settings["out"].iterdir())


def test_rank_images_sends_no_linked_file_to_a_remote_backend(directory, fake_settings, tmp_path):
    fake_settings["detector"] = ShapeDetector()
    fake_settings["detector"].capabilities = Capabilities(remote=True)
    (linked := tmp_path / "linked").mkdir()
    (linked / "a.png").symlink_to(directory / "a.png")
    with pytest.raises(InputError, match="outside the ranking's directory"):
        redraft.rank_images(linked, **fake_settings)
    assert len(redraft.rank_images(linked, allow_folders=directory, **fake_settings)) == 1


def test_rank_images_overlaps_checks_and_reports_in_input_order(fake_settings):
    barrier, messages = Barrier(3, timeout=30), []

    class SynchronizedDetector(ShapeDetector):
        def detect(self, image, nouns):
            barrier.wait()
            return super().detect(image, nouns)

    settings = fake_settings | {"detector": SynchronizedDetector()}
    images = [draw_apples(count) for count in (1, 2, 3)]
    ranking = redraft.rank_images(
        images, "two apples", progress=messages.append, workers=3, **settings
    )
    assert (ranking[0].input_index, ranking.failures) == (1, [])
    assert [message[:5] for message in messages] == ["[1/3]", "[2/3]", "[3/3]"]


def test_rank_images_reads_a_reused_image_before_its_iterator_advances(fake_settings):
    def generate_frames():
        frame = draw_apples(1)
        for count in (1, 2, 3, 1):
            frame.paste(draw_apples(count))
            yield frame

    ranking = redraft.rank_images(generate_frames(), "two apples", workers=4, **fake_settings)
    assert [result.input_index for result in ranking if result.status == "met"] == [1]


def test_rank_images_cancels_running_checks_when_interrupted(fake_settings):
    has_started, errors = Event(), []

    class BlockedDetector:
        def detect(self, image, nouns):
            has_started.set()
            try:
                for _ in range(3000):
                    check_limits()
                    time.sleep(0.01)
            except StoppedError as error:
                errors.append(error)
                raise

    def generate_files():
        yield encode_png(draw_apples(1))
        has_started.wait(30)
        raise KeyboardInterrupt

    settings = fake_settings | {"detector": BlockedDetector()}
    with pytest.raises(KeyboardInterrupt):
        redraft.rank_images(generate_files(), "an apple", workers=2, **settings)
    assert len(errors) == 1


@pytest.mark.parametrize("workers", [0, 2000, "two"])
def test_rank_images_rejects_a_bad_worker_count(workers, fake_settings):
    with pytest.raises(InputError, match="Bad workers="):
        redraft.rank_images([draw_apples(1)], "an apple", workers=workers, **fake_settings)
