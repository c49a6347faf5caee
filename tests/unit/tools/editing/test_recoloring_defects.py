import numpy as np
import pytest
from PIL import Image

from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box
from redraft.tools.editing.recoloring_defects import find_recoloring_defect

MASK = create_box_mask(Box.of(50, 50, 150, 150), (200, 200))


def describe_defect(background_level, object_levels):
    """Paint a gray object with a horizontal gradient in flat orange, and return its defect."""
    source = np.full((200, 200, 3), background_level, np.uint8)
    source[50:150, 50:150] = np.linspace(*object_levels, 100)[:, None]
    edited = np.where(MASK[..., None], np.uint8([240, 130, 30]), source)
    defect = find_recoloring_defect(Image.fromarray(source), Image.fromarray(edited), MASK, "cup")
    return defect and defect.description


@pytest.mark.parametrize(
    ("background_level", "object_levels", "expected"),
    [
        (230, (90, 130), None),
        (230, (8, 8), None),
        (112, (105, 120), "gave it an outline"),
        (230, (0, 30), "made it flat"),
    ],
)
def test_find_recoloring_defect_needs_outline_and_shading(
    background_level, object_levels, expected
):
    description = describe_defect(background_level, object_levels)
    assert description.startswith(expected) if expected else description is None
