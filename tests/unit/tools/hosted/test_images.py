import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from redraft.errors import ModelError
from redraft.settings import Settings
from redraft.tools.hosted.images import HostedEditor, HostedGenerator
from redraft.tools.hosted.sizes import MAX_PIXELS, find_valid_size
from redraft.tools.registry import create_backends
from redraft.tools.roles import Drawing, EditRequest, Patch
from tests.support.openai_server import Reply, serve_openai


@pytest.fixture
def server(monkeypatch):
    with serve_openai(monkeypatch) as server:
        yield server


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([MAX_PIXELS, 2560 * 1440]))
@example(3841, 1281, MAX_PIXELS)
@example(3840, 2160, MAX_PIXELS)
def test_find_valid_size_satisfies_api_constraints(width, height, max_pixels):
    valid_width, valid_height = find_valid_size(width, height, max_pixels)
    short_side, long_side = sorted((valid_width, valid_height))
    assert short_side % 16 == long_side % 16 == 0
    assert long_side <= min(3840, 3 * short_side)
    assert 655_360 <= short_side * long_side <= MAX_PIXELS
    assert valid_width / valid_height == pytest.approx(np.clip(width / height, 1 / 3, 3), rel=0.05)


@pytest.mark.parametrize("size", [(1024, 1024), (1536, 1024), (1024, 640), (3840, 2160)])
def test_find_valid_size_returns_input_when_valid(size):
    assert find_valid_size(*size) == size


@pytest.mark.parametrize("size", [None, (512, 512), (604, 644), (1000, 100)])
def test_generate_returns_requested_size(server, size):
    image = HostedGenerator("openai", 30).generate(Drawing("a cat", 0, size=size))
    assert (image.mode, image.size) == ("RGB", size or (1024, 1024))
    assert server.requests[0].fields["prompt"] == "a cat"


def test_generate_appends_negative_prompt_as_instruction(server):
    model = "gpt-image-2.6-sunburst"
    HostedGenerator(f"openai:{model}", 30).generate(Drawing("a street", 0, negative_prompt="car"))
    fields = server.requests[0].fields
    assert fields["prompt"] == "a street\n\nKeep all of this out of the picture: car"
    assert fields["model"] == model


@pytest.mark.parametrize("data", [[], [{"url": "/image.png"}], [{"b64_json": "bm90IGEgcG5n"}]])
def test_generate_raises_when_response_has_no_image(server, data):
    server.images = [Reply({"created": 0, "data": data})]
    with pytest.raises(ModelError, match="generator model"):
        HostedGenerator("openai", 30).generate(Drawing("a cat", 0))
    assert server.hits == 1


def fill_mask_red(request):
    image, mask = request.images
    return Image.composite(image, Image.new("RGB", image.size, (200, 0, 0)), mask)


@pytest.mark.parametrize(("width", "height"), [(151, 161), (400, 40), (40, 400)])
def test_blend_changes_only_masked_region(server, width, height):
    server.on_image = fill_mask_red
    before = np.random.default_rng(0).integers(90, 110, (height, width, 3), np.uint8)
    inpaint_mask = np.zeros((height, width), bool)
    inpaint_mask[5:25, 15:35] = True
    patch = Patch(Image.fromarray(before), inpaint_mask, "a red ball", 0)
    after = np.asarray(HostedEditor("openai", 30).blend(patch))
    assert np.array_equal(after[..., 0] > 150, inpaint_mask)
    assert np.abs(after[8:22, 18:32] - np.array([200, 0, 0])).max() <= 2
    assert "a red ball" in server.requests[0].fields["prompt"]


def test_blend_disables_storage_and_strips_metadata(server, monkeypatch):
    monkeypatch.setattr("redraft.tools.hosted.images.OPENAI_URL", server.url)
    image = Image.new("RGB", (1024, 1024))
    image.info = {"exif": b"Exif\0\0home address", "icc_profile": b"camera"}
    HostedEditor("openai", 30).blend(Patch(image, np.ones((1024, 1024), bool), "a cat", 0))
    [request] = server.requests
    assert request.fields["store"] == "false"
    assert [picture.info for picture in request.images] == [{}, {}]


def test_blend_sends_no_request_when_mask_is_empty(server):
    image = Image.new("RGB", (8, 8))
    assert HostedEditor("openai", 30).blend(Patch(image, np.zeros((8, 8), bool), "", 0)) == image
    assert server.hits == 0


@pytest.mark.parametrize("size", [(151, 161), (400, 40)])
def test_edit_image_returns_an_aligned_image_and_sends_no_mask(server, size):
    server.on_image = lambda request: request.images[0]
    image = Image.new("RGB", size, "white")
    image.paste("black", (100, 10, 140, 30))
    output = HostedEditor("openai", 30).edit_image(EditRequest(image, "Add a cat.", 0))
    assert np.array_equal(np.asarray(output) > 127, np.asarray(image) > 127)
    [request] = server.requests
    assert (request.fields["prompt"], len(request.files)) == ("Add a cat.", 1)
    assert not {"store", "quality"} & request.fields.keys()


def test_edit_image_omits_store_after_openai_rejects_it(server, monkeypatch):
    monkeypatch.setattr("redraft.tools.hosted.images.OPENAI_URL", server.url)
    server.images = [Reply({"error": {"message": "Unknown parameter.", "param": "store"}}, 400)]
    HostedEditor("openai", 30).edit_image(EditRequest(Image.new("RGB", (64, 64)), "Add a cat.", 0))
    assert [request.fields.get("store") for request in server.requests] == ["false", None]


def test_generate_sends_the_image_quality_setting(server):
    backends = create_backends(Settings(preset="openai", image_quality="low"))
    backends.generator.generate(Drawing("a cat", 0, size=(64, 64)))
    assert server.requests[0].fields["quality"] == "low"
