"""The text verifier on scripted transcripts. These tests do not measure OCR quality."""

import pytest
from PIL import Image

import redraft
from redraft.scene.box import Box
from redraft.scene.text_requirements import TextRequirement
from redraft.tools.roles import Capabilities, TextLine
from redraft.tools.verification.written_text import verify_text
from tests.support.fake_backends import FixedTextReader, ScriptedGenerator
from tests.support.openai_server import serve_openai
from tests.support.synthetic_images import draw_apples

IMAGE = draw_apples(1)
PROMPT = 'an apple with the word "STOP"'


def verify_transcript(reader, image=IMAGE, **strings):
    [finding] = verify_text(image, {"text.0": TextRequirement("", "open.0", **strings)}, reader)
    return finding


@pytest.mark.parametrize(
    ("text", "lines", "status"),
    [
        ("Hello World", ["WORLD", "hello"], "met"),
        ("Hello World", ["HELLOWORLD"], "met"),
        ("WELCOME", ["WEL-", "COME"], "met"),
        ("Mama's Kitchen & Co.", ["MAMA\u2019S KITCHEN CO", "since 1950"], "met"),
        ("8,000 ft", ["8000FT"], "met"),
        ("Straße", ["STRASSE"], "met"),
        ("東京駅", ["東京", "駅"], "met"),
        ("BYE BYE", ["BYE", "BYE"], "met"),
        ("STOP", ["STOP", "STOP"], "met"),
        ("STOP", ["STUP"], "unmet"),
        ("STOP", ["STP"], "unmet"),
        ("STOP", ["STOPS"], "unmet"),
        ("STOP", ["SOTP"], "unmet"),
        ("STOP", [], "unmet"),
        ("COFFEE", ["COFFFEE"], "unmet"),
        ("FALL", ["FAIL"], "unmet"),
        ("BYE BYE", ["BYE"], "unmet"),
        ("Text to Image", ["Text Image"], "unmet"),
        ("HAPPY BIRTHDAY", ["HAPPY HAPPY BIRTHDAY"], "unmet"),
        ("2024", ["2042"], "unmet"),
        ("2-1", ["1-2"], "unmet"),
        ("HAPPY BIRTHDAY", ["HAPPY", "HAPPY", "BIRTHDAY"], "uncertain"),
        ("$4.99", ["$499"], "uncertain"),
        ("50% OFF", ["50 OFF"], "uncertain"),
        ("Café", ["CAFE"], "uncertain"),
        ("ROOM 101", ["ROOM 1O1"], "uncertain"),
    ],
)
def test_verify_text_compares_each_word_with_the_transcript(text, lines, status):
    assert verify_transcript(FixedTextReader(*lines), expected=(text,)).status == status


@pytest.mark.parametrize(
    ("line", "status"), [("STOP", "uncertain"), ("STUP", "uncertain"), ("XQZ", "unmet")]
)
def test_verify_text_is_uncertain_when_a_similar_line_has_a_low_score(line, status):
    assert verify_transcript(FixedTextReader(line, score=0.4), expected=("STOP",)).status == status


@pytest.mark.parametrize(
    ("forbidden", "lines", "status"),
    [
        ((), [], "met"),
        ((), ["O"], "uncertain"),
        ((), ["SALE"], "unmet"),
        (("SALE",), ["OPEN"], "met"),
        (("SALE",), ["big sale"], "unmet"),
    ],
)
def test_verify_text_is_unmet_when_forbidden_text_is_read(forbidden, lines, status):
    assert verify_transcript(FixedTextReader(*lines), forbidden=forbidden).status == status


def test_verify_text_requires_every_string_of_a_claim():
    finding = verify_transcript(FixedTextReader("OPEN", "CLOSD"), expected=("OPEN", "CLOSED"))
    assert finding.status == "unmet" and '"CLOSD" should be "CLOSED"' in finding.evidence
    assert [each.box for each in finding.things] == [Box.of(10, 30, 150, 48)]


class TileOnlyReader:
    """Reads a word in the last of the four tiles, and nothing in the whole image."""

    def __init__(self, paid):
        self.capabilities, self.call_count = Capabilities(paid=paid), 0

    def read_text(self, image):
        self.call_count += 1
        return [TextLine("OPEN", Box.of(500, 500, 540, 512), 0.99)] * (self.call_count == 5)


@pytest.mark.parametrize(("paid", "status", "call_count"), [(False, "met", 5), (True, "unmet", 1)])
def test_verify_text_tiles_a_large_image_unless_the_reader_is_paid(paid, status, call_count):
    reader = TileOnlyReader(paid)
    finding = verify_transcript(reader, Image.new("RGB", (2000, 2000)), expected=("OPEN",))
    assert (finding.status, reader.call_count) == (status, call_count)


@pytest.mark.parametrize(
    ("ocr", "status", "evidence"),
    [
        (FixedTextReader("STOP"), "met", '"STOP"'),
        (FixedTextReader("STUP"), "unmet", '"STUP"'),
        ("none", "uncertain", "ocr=none"),
    ],
)
def test_check_returns_a_text_finding_that_decides_the_status(fake_settings, ocr, status, evidence):
    result = redraft.check(IMAGE, PROMPT, **fake_settings | {"ocr": ocr})
    [finding] = [each for each in result.findings if each.kind == "text"]
    assert result.status == finding.status == status and evidence in finding.evidence


def test_check_does_not_construct_the_reader_when_the_prompt_has_no_text(
    fake_settings, monkeypatch
):
    monkeypatch.delattr("redraft.tools.ocr.RapidOcrReader")
    assert redraft.check(IMAGE, "an apple", **fake_settings | {"ocr": "rapidocr"}).status == "met"


@pytest.fixture
def misspelling_settings(fake_settings):
    generator = ScriptedGenerator(IMAGE, draw_apples(2))
    return fake_settings | {"generator": generator, "ocr": FixedTextReader("STUP"), "rounds": 1}


def test_generate_gives_the_rule_based_rewrite_the_misspelling(misspelling_settings):
    wording = redraft.generate(PROMPT, **misspelling_settings).rounds[0].wording
    assert '"STUP" should be "STOP"' in wording.feedback
    assert "STOP" in wording.prompt and "STUP" not in wording.prompt


def test_generate_sends_the_misspelling_to_the_chat_rewriter(misspelling_settings, monkeypatch):
    requests = []
    with serve_openai(monkeypatch) as server:
        server.on_chat = lambda request: requests.append(request) or {"feedback": "", "prompt": "a"}
        redraft.generate(PROMPT, **misspelling_settings | {"chat": "openai"})
    assert any(
        '"STUP" should be "STOP"' in each["evidence"] for each in requests[-1].data["findings"]
    )
