"""RapidOCR with its bundled weights, on rendered text."""

import os
import socket

import pytest
from PIL import Image, ImageDraw

from redraft.tools.ocr import RapidOcrReader


def draw_text(text, size=(320, 320)):
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).text((40, 20), text, "black", font_size=48)
    return image


def test_read_text_returns_a_misspelling_without_network_or_output(monkeypatch, capfd):
    monkeypatch.setattr("redraft.tools.loading._model_cache", {})
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It opened a connection."))
    [line] = RapidOcrReader().read_text(draw_text("COFFEEE"))
    assert line.text == "COFFEEE" and line.score > 0.8
    assert 20 < line.box.left < 50 and 15 < line.box.top < 40
    assert capfd.readouterr() == ("", "") and os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize(("text", "angle"), [("NO", 0), ("BAKERY", 90)])
def test_read_text_keeps_the_order_of_letters_when_rotation_is_ambiguous(text, angle):
    lines = RapidOcrReader().read_text(draw_text(text).rotate(angle))
    assert [line.text for line in lines] == [text]


def test_read_text_returns_no_lines_for_a_one_pixel_column():
    assert RapidOcrReader().read_text(Image.new("RGB", (1, 300))) == []


@pytest.mark.parametrize(
    ("text", "is_supported"),
    [("Café 24!", True), ("東京駅", True), ("Привет", False), ("مرحبا", False), ("ΑΘΗΝΑ", False)],
)
def test_supports_text_rejects_scripts_that_the_model_cannot_read(text, is_supported):
    assert RapidOcrReader().supports_text(text) == is_supported


def test_read_text_finds_small_text_in_a_large_uniform_image():
    image = Image.new("RGB", (4000, 2000), (200, 30, 30))
    ImageDraw.Draw(image).text((2900, 1400), "OPEN DAILY", "white", font_size=18)
    [line] = RapidOcrReader().read_text(image)
    assert line.text == "OPEN DAILY" and 2885 < line.box.left < 2905
