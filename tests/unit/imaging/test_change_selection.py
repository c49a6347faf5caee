"""Registration, color matching and change selection on a photograph."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from skimage import data

from redraft.imaging.change_map import ChangeMap
from redraft.imaging.change_selection import select_changes
from redraft.scene.box import Box
from tests.support.drifting_editor import add_drift

PHOTO = Image.fromarray(data.coffee()).resize((240, 160))
TARGET_BOX = Box.of(30, 60, 60, 90)


def select_target(output):
    changes = ChangeMap(PHOTO, output, [TARGET_BOX])
    nothing = np.zeros(changes.shape, bool)
    return select_changes(changes, [TARGET_BOX], nothing, nothing)


@pytest.mark.parametrize(
    "output",
    [
        add_drift(PHOTO, (-5, 3), 1.04),
        add_drift(PHOTO, size=(256, 256)),
        ImageOps.fit(add_drift(PHOTO), (256, 256)),
        ImageOps.pad(add_drift(PHOTO), (256, 256)),
        add_drift(PHOTO).crop((90, 10, 290, 170)),
    ],
    ids=["zoomed", "stretched", "cropped", "padded", "off-center"],
)
def test_change_map_reproduces_source_when_output_only_drifted(output):
    changes = ChangeMap(PHOTO, output, [])
    errors = np.abs(np.asarray(changes.matched, int) - PHOTO)[changes.covered]
    assert changes.registration_score > 0.8 * changes.covered.mean()
    assert np.median(errors) <= 2


def test_change_map_has_low_registration_score_when_output_is_unrelated():
    assert ChangeMap(PHOTO, Image.fromarray(data.chelsea()), []).registration_score < 0.1


@pytest.mark.parametrize("size", [(1, 1), (900, 2), (3, 40)])
def test_change_map_finds_no_change_when_image_is_degenerate(size):
    image = PHOTO.resize(size)
    assert not ChangeMap(image, image, []).strong.any()


def test_select_changes_keeps_shadow_and_drops_distant_change():
    output = PHOTO.copy()
    output.paste(PHOTO.crop((60, 80, 85, 90)).point(lambda level: level * 0.6), (60, 80))
    ImageDraw.Draw(output).rectangle(TARGET_BOX.xyxy, "blue")
    ImageDraw.Draw(output).rectangle((180, 20, 210, 50), "blue")
    selection = select_target(add_drift(output))
    assert selection.mask[60:90, 30:60].all() and selection.mask[82:88, 60:82].all()
    assert not selection.mask[:, 110:].any()
    assert selection.seam_fraction < 0.05


def test_select_changes_reports_seam_when_surroundings_changed():
    output = PHOTO.copy()
    ImageDraw.Draw(output).rectangle((5, 30, 100, 120), "blue")
    assert select_target(add_drift(output)).seam_fraction > 0.9


def test_change_map_keeps_contrast_when_most_pixels_were_edited():
    output = PHOTO.copy()
    output.paste(Image.fromarray(data.chelsea()).resize((140, 160)))
    errors = np.abs(np.asarray(ChangeMap(PHOTO, output, []).matched, int) - output)
    assert errors.mean() < 2
