"""The forms of the `image` argument, in Python and in the graph."""

from base64 import encodebytes, urlsafe_b64encode

import pytest

import redraft
from redraft.errors import InputError
from redraft.graph import build
from redraft.imaging import inline
from redraft.imaging.encoding import encode_data_uri, encode_jpeg, encode_png
from tests.support.chat import create_image_blocks, encode_base64
from tests.support.synthetic_images import draw_apples

IMAGE = draw_apples(2)
SOURCES = [
    encode_png(IMAGE),
    encode_data_uri(encode_jpeg(IMAGE)),
    encode_base64(IMAGE),
    encodebytes(encode_jpeg(IMAGE)).decode(),
    urlsafe_b64encode(encode_png(IMAGE)).decode().rstrip("="),
    *create_image_blocks(IMAGE),
]


@pytest.mark.parametrize("source", SOURCES, ids=range(len(SOURCES)))
def test_check_and_graph_accept_image_data(fake_settings, source):
    result = redraft.check(source, "two apples", **fake_settings)
    assert result.status == "met" and result.image.suffix in (".png", ".jpg")
    request = {"image": source, "prompt": "two apples", "task": "check"}
    output = build(**fake_settings).compile().invoke(request)
    assert output["result"].image.read_bytes() == result.image.read_bytes()


def test_check_and_graph_accept_a_result_and_default_to_its_prompt(fake_settings):
    generated = redraft.generate("three apples", **fake_settings)
    assert redraft.check(generated, **fake_settings).prompt == "three apples"
    edited = redraft.edit(generated, "remove the left apple", **fake_settings)
    assert redraft.check(edited, "two apples", **fake_settings).status == "met"
    graph = build(**fake_settings).compile()
    for source in (generated, generated.model_dump(mode="json")):
        assert graph.invoke({"image": source})["result"].prompt == "three apples"


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (b"", "not an image"),
        (encode_png(IMAGE)[:-400], "Cannot read"),
        (bytes(20_001), "exceeds the limit"),
        ("A" * 30_000, "exceeds the limit"),
        ("data:image/png;base64," + "?" * 9000, "not valid base64"),
        ("https://example.invalid/" + "a" * 9000, "not fetched"),
        ("a " * 2000, "Cannot read"),
        ({"type": "image", "url": "https://example.invalid/a.png"}, "not fetched"),
        (3, "not int"),
    ],
    ids=range(9),
)
def test_check_raises_a_short_error_when_the_image_is_invalid(
    fake_settings, monkeypatch, source, expected_message
):
    monkeypatch.setattr(inline, "MAX_INLINE_BYTES", 20_000)
    with pytest.raises(InputError, match=expected_message) as error:
        redraft.check(source, "two apples", **fake_settings)
    assert len(str(error.value)) <= 1000
    assert not any(fake_settings["out"].glob("*"))
