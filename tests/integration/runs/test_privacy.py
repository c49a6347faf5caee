"""A run directory leaks nothing about its source, and callers read only callers' runs."""

import json
import os
import stat

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from PIL import Image
from PIL.ExifTags import GPS, Base
from PIL.PngImagePlugin import PngInfo

import redraft
from redraft.files import write_atomically
from redraft.graph import serializer
from redraft.graph.served import build_served_graph
from redraft.imaging.io import copy_image, load_image
from tests.support.color_profiles import RGB_PROFILE
from tests.support.interruption import get_only_run_directory, interrupt_at
from tests.support.scripted_agent import create_tool_call
from tests.support.synthetic_images import compute_foreground_mask, draw_apples

LOCATION = "Ulaanbaatar"
XMP = f'<x:xmpmeta><rdf:Description exif:GPSAreaInformation="{LOCATION}"/></x:xmpmeta>'
SUFFIXES = ["jpg", "png", "webp", "heic", "avif", "tif"]
THREAD_CONFIG = {"configurable": {"thread_id": "1"}}


def create_gps_exif(orientation=1):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    exif[Base.GPSInfo] = {GPS.GPSLatitude: (47.0, 55.0, 1.0), GPS.GPSMapDatum: LOCATION}
    return exif.tobytes()


def create_png_info(keyword, value):
    info = PngInfo()
    info.add_text(keyword, value)
    info.add_text("parameters", "three apples")
    return info


def assert_location_removed(source, directory):
    assert LOCATION.encode() in source.read_bytes()
    copy = directory / copy_image(source, directory, "copy")
    assert LOCATION.encode() not in copy.read_bytes()
    # A trailing byte changes the digest, so that the copy is decoded and not taken from the cache.
    copy.write_bytes(copy.read_bytes() + b"\0")
    assert load_image(copy) == load_image(source)
    return copy


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_copy_image_removes_exif_location(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    draw_apples(2).save(path, exif=create_gps_exif(6), icc_profile=RGB_PROFILE)
    assert_location_removed(path, tmp_path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_copy_image_removes_xmp_location(tmp_path, suffix):
    options = {
        "png": {"pnginfo": create_png_info("XML:com.adobe.xmp", XMP)},
        "tif": {"tiffinfo": {Base.XMLPacket: XMP.encode()}},
    }
    draw_apples(2).save(
        path := tmp_path / f"a.{suffix}", **options.get(suffix, {"xmp": XMP.encode()})
    )
    assert_location_removed(path, tmp_path)


@pytest.mark.parametrize("keyword", ["exif:GPSLatitude", "Raw profile type iptc", "Location"])
def test_copy_image_removes_only_location_text_chunks(tmp_path, keyword):
    draw_apples(2).save(path := tmp_path / "a.png", pnginfo=create_png_info(keyword, LOCATION))
    with Image.open(assert_location_removed(path, tmp_path)) as copy:
        assert copy.text == {"parameters": "three apples"}


@pytest.mark.parametrize(
    "options",
    [
        {"progressive": True, "restart_marker_rows": 1},
        {"format": "MPO", "save_all": True, "append_images": [draw_apples(1)]},
    ],
)
def test_copy_image_keeps_jpeg_compression(tmp_path, options):
    draw_apples(2).save(path := tmp_path / "a.jpg", exif=create_gps_exif(), **options)
    with Image.open(assert_location_removed(path, tmp_path)) as copy:
        assert copy.format == "JPEG"


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_copy_image_removes_iptc_city(tmp_path, suffix):
    iptc = b"\x1c\x02\x5a" + len(LOCATION).to_bytes(2) + LOCATION.encode()
    resource = b"Photoshop 3.0\08BIM\x04\x04\0\0" + len(iptc).to_bytes(4) + iptc
    segment = b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource
    draw_apples(2).save(
        path := tmp_path / f"a.{suffix}", extra=segment, tiffinfo={Base.IPTCNAA: iptc}
    )
    assert_location_removed(path, tmp_path)


def test_copy_image_accepts_mpo_with_missing_preview(tmp_path):
    draw_apples(2).save(path := tmp_path / "a.mpo", save_all=True, append_images=[draw_apples(1)])
    content = path.read_bytes()
    path.write_bytes(content[: content.rindex(b"\xff\xd8")])
    assert load_image(tmp_path / copy_image(path, tmp_path, "copy")) == load_image(path)


def test_resume_removes_source_path_from_request_of_format_1(tmp_path, fake_settings):
    draw_apples(3).save(photo := tmp_path / "holiday.png")
    with pytest.raises(KeyboardInterrupt), interrupt_at("edit"):
        redraft.fix(photo, "two apples", **fake_settings)
    path = get_only_run_directory(fake_settings) / "request.json"
    stored = json.loads(path.read_text())
    stored["request"]["image"] = str(photo)
    path.write_text(json.dumps(stored))
    assert redraft.resume(get_only_run_directory(fake_settings), **fake_settings).status == "met"
    assert "holiday" not in path.read_text()


def test_copy_image_removes_video_of_motion_photo(tmp_path):
    draw_apples(2).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes() + b"ftypmp42\xa9xyz\0\x12\x15\xc7+47.9" + LOCATION.encode())
    assert_location_removed(path, tmp_path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_copy_image_keeps_bytes_without_location(tmp_path, suffix):
    draw_apples(2).save(path := tmp_path / f"a.{suffix}")
    assert (tmp_path / copy_image(path, tmp_path, "copy")).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_edit_leaks_no_location_path_or_permission(tmp_path, fake_settings, mode):
    (sources := tmp_path / "holiday").mkdir()
    draw_apples(3).save(photo := sources / "a.jpg", exif=create_gps_exif())
    Image.fromarray(compute_foreground_mask(draw_apples(1))).save(
        mask := sources / "m.png", exif=create_gps_exif()
    )
    photo.chmod(mode)

    def assert_private(directory):
        for path in directory.iterdir():
            assert not get_mode(path) & ~mode, path
            assert b"holiday" not in path.read_bytes(), path
            assert LOCATION.encode() not in path.read_bytes(), path

    with pytest.raises(KeyboardInterrupt), interrupt_at("edit"):
        redraft.edit(
            photo,
            "remove it",
            target=mask,
            **fake_settings,
        )
    assert_private(get_only_run_directory(fake_settings))
    result = redraft.resume(get_only_run_directory(fake_settings), **fake_settings)
    assert_private(result.run_dir)
    assert result.status == "met" and get_mode(result.image) == mode & get_mode(mask)


def test_write_atomically_limits_permissions_to_source(tmp_path):
    (directory := tmp_path / "public").mkdir(0o755)
    (source := tmp_path / "a").touch(0o600)
    assert get_mode(write_atomically(directory / "copy", "", source)) == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="Changing a file's group needs root.")
def test_check_grants_no_group_permission_when_source_has_another_group(tmp_path, fake_settings):
    draw_apples(1).save(path := tmp_path / "a.png")
    path.chmod(0o640)
    os.chown(path, -1, os.getegid() + 1)
    assert get_mode(redraft.check(path, "an apple", **fake_settings).image) == 0o600


def test_tool_reads_only_runs_of_callers_after_restart(fake_settings):
    owner_run = redraft.check(draw_apples(3), "three apples", **fake_settings)
    caller_run = (
        redraft.as_tool(**fake_settings).invoke(create_tool_call(prompt="three apples")).artifact
    )
    (caller_run.run_dir / "link.png").symlink_to(owner_run.image)
    tool = redraft.as_tool(**fake_settings)

    def check_image(path):
        return tool.invoke({"prompt": "three apples", "task": "check", "image": str(path)})

    assert "status: met" in check_image(caller_run.image)
    for path in (owner_run.image, caller_run.run_dir / "link.png"):
        assert "outside the allowed" in check_image(path)
    arguments = {"prompt": "remove it", "task": "edit", "image": str(caller_run.image)}
    assert "outside the allowed" in tool.invoke(arguments | {"target": str(owner_run.image)})


def test_served_graph_reads_only_runs_of_callers_after_restart(fake_settings):
    saver = InMemorySaver(serde=serializer())
    owner_run = redraft.check(draw_apples(3), "three apples", **fake_settings)
    caller_run = (
        build_served_graph(**fake_settings).compile().invoke({"prompt": "three apples"})["result"]
    )
    served = build_served_graph(**fake_settings).compile(checkpointer=saver)
    with pytest.raises(ValueError, match="outside the allowed"):
        served.invoke({"prompt": "three apples", "image": owner_run.image}, THREAD_CONFIG)
    request = {"prompt": "three apples", "image": caller_run.image}
    served.invoke(request, THREAD_CONFIG, interrupt_before=["detect"])
    served.update_state(THREAD_CONFIG, {"run_dir": str(owner_run.run_dir)})
    with pytest.raises(ValueError, match="run directory of a caller"):
        served.invoke(None, THREAD_CONFIG)
