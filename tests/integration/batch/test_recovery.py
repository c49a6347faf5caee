"""A stopped batch keeps its finished work, and the same command resumes it."""

import errno
import multiprocessing
import os
import signal
import time
from threading import Barrier, Event

import pytest
from PIL import Image

from redraft.errors import ModelError
from redraft.interfaces.batch import ledger, scheduler
from redraft.interfaces.batch.api import run_batch
from redraft.tools.timeouts import POLL_INTERVAL
from tests.support.fake_batches import (
    create_batch_settings,
    create_faulty_settings,
    disable_fault,
    raise_out_of_memory,
    read_call_log,
    read_result_images,
    read_result_rows,
    write_seeded_rows,
)
from tests.support.openai_server import create_error_reply, create_judge_handler, serve_openai
from tests.support.synthetic_images import draw_apples

ROW_COUNT = 4


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_seeded_rows(tmp_path_factory.mktemp("rows"), ROW_COUNT)


@pytest.fixture(scope="module")
def expected_images(source):
    run_batch(source, **create_batch_settings(source.parent / "out"))
    return read_result_images(source.parent / "out")


@pytest.fixture
def server(monkeypatch):
    with serve_openai(monkeypatch) as server:
        server.on_image = lambda request: draw_apples(2).resize(
            request.size, Image.Resampling.NEAREST
        )
        yield server


def create_hosted_settings(output_directory, **overrides):
    return create_batch_settings(output_directory, generator="openai", size=256, **overrides)


def assert_resumes(source, output_directory, settings, **options):
    disable_fault(output_directory)
    assert run_batch(source, **settings, **options).all_met


def test_run_batch_repeats_only_the_call_in_flight_when_killed(
    source, output_directory, expected_images
):
    settings = create_faulty_settings(output_directory, 3, signal.SIGKILL, workers=1)
    child = multiprocessing.get_context("spawn").Process(
        target=run_batch, args=(source,), kwargs=settings
    )
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert_resumes(source, output_directory, settings)
    assert read_result_images(output_directory) == expected_images
    assert [call[0] for call in read_call_log(output_directory)] == list("12334")


def test_run_batch_keeps_the_call_in_flight_when_interrupted(
    source, output_directory, expected_images
):
    settings = create_faulty_settings(output_directory, 2, signal.SIGINT, workers=1)
    assert run_batch(source, **settings).stopped == "Interrupted."
    statuses = [row["status"] for row in read_result_rows(output_directory)]
    assert statuses[0] == "met" and statuses[2:] == ["pending"] * 2
    assert_resumes(source, output_directory, settings)
    assert read_result_images(output_directory) == expected_images
    assert len(read_call_log(output_directory)) == ROW_COUNT


def test_run_batch_keeps_a_hosted_response_in_flight_when_interrupted(
    tmp_path, output_directory, server
):
    source, settings = write_seeded_rows(tmp_path, 1), create_hosted_settings(output_directory)
    generate_image, stop_requested = server.on_image, Event()

    def interrupt_and_respond(request):
        os.kill(os.getpid(), signal.SIGINT)
        stop_requested.wait(60)
        time.sleep(5 * POLL_INTERVAL)  # The client checks for cancellation while it waits.
        return generate_image(request)

    def record_stop(message):
        if message.startswith("Stopping"):
            stop_requested.set()

    server.images = [interrupt_and_respond]
    assert run_batch(source, progress=record_stop, **settings).stopped == "Interrupted."
    assert run_batch(source, **settings).all_met and server.hits == 1


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "disk is full"),
        (MemoryError(), "Memory ran out"),
        (RuntimeError("CUDA out of memory. Tried to allocate 2 GiB"), "Memory ran out"),
        (raise_out_of_memory, "Memory ran out"),
    ],
)
def test_run_batch_stops_and_resumes_when_disk_or_memory_is_exhausted(
    source, output_directory, expected_images, fault, advice
):
    settings = create_faulty_settings(output_directory, 2, fault, workers=1)
    summary = run_batch(source, **settings)
    assert advice in summary.stopped and (summary.met, summary.pending) == (1, 3)
    assert "redraft resume" not in summary.stopped
    assert_resumes(source, output_directory, settings)
    assert read_result_images(output_directory) == expected_images
    assert len(read_call_log(output_directory)) == ROW_COUNT + 1


def test_run_batch_makes_no_paid_call_when_the_disk_is_nearly_full(
    source, output_directory, monkeypatch
):
    monkeypatch.setattr(ledger, "MIN_FREE_BYTES", 2**60)
    assert (
        "disk is too full" in run_batch(source, **create_batch_settings(output_directory)).stopped
    )
    assert not read_call_log(output_directory)


@pytest.mark.parametrize("fault", [ModelError("The model failed."), ZeroDivisionError("a bug")])
def test_run_batch_continues_and_awaits_retry_when_a_row_fails(
    source, output_directory, expected_images, fault
):
    settings = create_faulty_settings(output_directory, 2, fault)
    for _ in range(2):
        summary = run_batch(source, **settings)
        assert (summary.met, summary.error, summary.stopped) == (3, 1, None)
        assert len(read_call_log(output_directory)) == ROW_COUNT
    assert str(fault) in read_result_rows(output_directory)[1]["error"]
    assert_resumes(source, output_directory, settings, retry=True)
    assert read_result_images(output_directory) == expected_images
    assert len(read_call_log(output_directory)) == ROW_COUNT + 1


def test_run_batch_stops_when_the_api_key_is_rejected(source, output_directory, server):
    valid_key, server.key = server.key, "another"
    summary = run_batch(source, **create_hosted_settings(output_directory, workers=1))
    assert "rejected the API key" in summary.stopped
    assert (server.hits, summary.pending) == (1, ROW_COUNT)
    server.key = valid_key
    assert run_batch(source, **create_hosted_settings(output_directory)).all_met


def test_run_batch_stops_and_keeps_paid_images_when_the_quota_is_exhausted(
    source, output_directory, server
):
    server.images = [server.on_image, draw_apples(0), create_error_reply(429, "insufficient_quota")]
    summary = run_batch(source, **create_hosted_settings(output_directory, workers=1))
    assert "no quota left" in summary.stopped and (summary.failed, summary.pending) == (1, 2)
    paid_image = (output_directory / read_result_rows(output_directory)[1]["image"]).read_bytes()
    assert run_batch(source, retry=True, **create_hosted_settings(output_directory)).all_met
    assert [path.read_bytes() for path in output_directory.glob("runs/*.earlier-*/final.png")] == [
        paid_image
    ]


def test_run_batch_suspends_a_row_between_rounds_when_the_budget_is_reached(
    tmp_path, output_directory, server
):
    server.images = [draw_apples(0)]
    source = write_seeded_rows(tmp_path, 1)
    assert run_batch(source, budget=1, **create_hosted_settings(output_directory)).pending == 1
    assert run_batch(source, budget=2, **create_hosted_settings(output_directory)).all_met
    assert server.hits == 2


def test_run_batch_discards_invalid_cached_responses_when_retrying(
    tmp_path, output_directory, server
):
    draw_apples(1).save(tmp_path / "a.png")
    source = tmp_path / "rows.csv"
    source.write_text("prompt,image,task\nan apple in a kitchen,a.png,check\n")
    server.on_chat = "No idea."
    assert run_batch(source, **create_hosted_settings(output_directory, judge="openai")).error == 1
    server.on_chat = create_judge_handler(lambda claim: "yes")
    assert run_batch(
        source, retry=True, **create_hosted_settings(output_directory, judge="openai")
    ).all_met


def test_run_batch_stops_after_consecutive_failures(source, output_directory, server, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_CONSECUTIVE_FAILURES", 2)
    server.on_image = create_error_reply(400)
    summary = run_batch(source, **create_hosted_settings(output_directory, workers=1))
    assert "2 consecutive rows failed" in summary.stopped and summary.pending == 2


def test_run_batch_runs_hosted_rows_concurrently_under_a_rate_limit(
    source, output_directory, server
):
    generate_image, barrier = server.on_image, Barrier(ROW_COUNT, timeout=60)
    server.on_image = lambda request: (barrier.wait(), generate_image(request))[1]
    assert (
        run_batch(source, rate=600, **create_hosted_settings(output_directory)).paid_calls
        == ROW_COUNT
    )
    assert not barrier.broken
