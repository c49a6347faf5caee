"""Prompts in the metadata and the sidecar files of image generation tools."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base

from redraft.errors import InputError
from redraft.imaging.embedded_prompts import read_image_prompt
from redraft.imaging.io import MAX_TEXT_BYTES, load_image
from redraft.imaging.prompt_formats import parse_text_chunks
from tests.support.synthetic_images import save_with_text

PIXEL = Image.new("RGB", (1, 1))
EXPECTED = ("a café", "blurry")
PARAMETERS = "a café\nNegative prompt: blurry\nSteps: 20, Seed: 1\nTemplate: a {café|bar}"


def create_node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def encode_graph(**nodes):
    default_nodes = {
        "save": create_node("SaveImage", images=["sampler", 0]),
        "sampler": create_node("KSampler", negative=["bad", 0], positive=["good", 0]),
        "bad": create_node("CLIPTextEncode", text="blurry"),
        "good": create_node("CLIPTextEncode", text="a café\n"),
    }
    return json.dumps(default_nodes | nodes)


@pytest.mark.parametrize(
    "chunks",
    [
        {"parameters": PARAMETERS},
        {"parameters": '{"prompt": "a café", "negative_prompt": "blurry", "full_prompt": ["x"]}'},
        {"parameters": '{"sui_image_params": {"prompt": "a café", "negativeprompt": "blurry"}}'},
        {"invokeai_metadata": '{"positive_prompt": "a café", "negative_prompt": "blurry"}'},
        {"sd-metadata": '{"image": {"prompt": [{"prompt": "a café [blurry]", "weight": 1}]}}'},
        {"Dream": '"a café [blurry]" -s 50 -S 7'},
        {"Software": "NovelAI", "Description": "a café", "Comment": '{"uc": "blurry"}'},
        {"prompt": encode_graph(), "workflow": "x" * 1_300_000},
        {
            "prompt": encode_graph(
                sampler=create_node("KSampler", positive=["net", 0], negative=["net", 1]),
                net=create_node(
                    "ControlNetApplyAdvanced", positive=["good", 0], negative=["bad", 0]
                ),
                unused=create_node("KSampler", positive=["bad", 0]),
                good=create_node("CLIPTextEncodeSDXL", text_g=["join", 0], text_l="photo"),
                join=create_node(
                    "StringConcatenate", string_a="a", string_b=["b", 0], delimiter=" "
                ),
                b=create_node("PrimitiveString", value="café"),
            )
        },
    ],
)
def test_read_image_prompt_returns_both_prompts_for_png_chunks(chunks, tmp_path):
    path = save_with_text(PIXEL, tmp_path / "a.png", **chunks)
    assert read_image_prompt(path) == EXPECTED
    assert load_image(path).metadata.text == chunks
    with Image.open(path) as image:
        assert read_image_prompt(image) == EXPECTED


def test_read_image_prompt_follows_a_guider(tmp_path):
    graph = encode_graph(
        sampler=create_node("SamplerCustomAdvanced", guider=["guider", 0]),
        guider=create_node("BasicGuider", conditioning=["guidance", 0]),
        guidance=create_node("FluxGuidance", conditioning=["good", 0]),
    )
    exif = Image.Exif()
    exif[Base.Model] = f"prompt:{graph}"
    PIXEL.save(tmp_path / "a.webp", exif=exif)
    assert read_image_prompt(tmp_path / "a.webp") == ("a café", "")


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".png"])
@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
def test_read_image_prompt_decodes_an_exif_user_comment(suffix, encoding, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.UserComment] = b"UNICODE\0" + PARAMETERS.encode(encoding)
    PIXEL.save(tmp_path / f"a{suffix}", exif=exif.tobytes())
    assert read_image_prompt(tmp_path / f"a{suffix}") == EXPECTED


def test_read_image_prompt_reads_a_chunk_after_the_pixels(tmp_path):
    path = save_with_text(PIXEL, tmp_path / "a.png", parameters=PARAMETERS)
    content = path.read_bytes()
    start, end = content.index(b"zTXt") - 4, content.index(b"IDAT") - 4
    path.write_bytes(content[:start] + content[end:-12] + content[start:end] + content[-12:])
    assert read_image_prompt(path) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", PARAMETERS, EXPECTED),
        ("a.png.json", encode_graph(), EXPECTED),
        ("a.swarm.json", '{"sui_image_params": {"prompt": "a café"}}', ("a café", "")),
        ("a.caption", "{red|green}\napple", ("{red|green} apple", "")),
        ("a.json", '{"title": "not a prompt"}', ("embedded", "")),
        ("a.txt", "\n", ("embedded", "")),
    ],
)
def test_read_image_prompt_prefers_a_sidecar_with_a_prompt(name, text, expected, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    path = save_with_text(PIXEL, tmp_path / "a.png", parameters="embedded")
    assert read_image_prompt(path) == expected


@pytest.mark.parametrize(
    ("chunks", "expected_message"),
    [
        ({"Description": "Holiday", "Comment": "Made with GIMP"}, "no embedded prompt"),
        ({"parameters": "Negative prompt: x\nSteps: 20, Seed: 1"}, "an empty embedded prompt"),
        ({"parameters": '{"prompt": "a ca'}, "`parameters` is not valid JSON"),
        ({"workflow": "{}"}, "not the executed graph"),
        ({"workflow": "x" * (MAX_TEXT_BYTES + 1)}, "16 MiB"),
        (
            {
                "prompt": encode_graph(
                    save=create_node("SaveImage", images=["second", 0]),
                    second=create_node("KSampler", positive=["bad", 0], latent=["sampler", 0]),
                )
            },
            "ambiguous.*2 different prompts.*a café",
        ),
        (
            {
                "prompt": encode_graph(
                    good=create_node("CLIPTextEncode", text=["llm", 0]),
                    llm=create_node("Ollama", prompt="Write a prompt", model="m"),
                )
            },
            r"node llm \(Ollama\)",
        ),
        ({"prompt": encode_graph(good=create_node("X", conditioning=["good", 0]))}, "no sampler"),
    ],
)
def test_read_image_prompt_names_the_cause_for_unusable_metadata(
    chunks, expected_message, tmp_path
):
    with pytest.raises(InputError, match=f"a.png.*{expected_message}"):
        read_image_prompt(save_with_text(PIXEL, tmp_path / "a.png", **chunks))


LINKS = st.tuples(st.sampled_from("abc"), st.just(0))
INPUT_NAMES = st.sampled_from(
    ["positive", "negative", "guider", "conditioning", "text", "delimiter"]
)
NODES = st.fixed_dictionaries(
    {
        "class_type": st.sampled_from(["KSampler", "Concat", "SaveImage", None]),
        "inputs": st.dictionaries(INPUT_NAMES, LINKS | st.sampled_from(["x", 1, None, [], {}])),
    }
)


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from("abc"), NODES))
def test_parse_text_chunks_returns_text_or_raises_input_error_for_any_graph(graph):
    with suppress(InputError):
        assert all(
            isinstance(text, str) for text in parse_text_chunks({"prompt": json.dumps(graph)}) or ()
        )
