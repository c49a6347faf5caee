from math import nan

import pytest
from PIL import Image

from redraft.errors import ModelError
from redraft.scene.box import Box
from redraft.tools.roles import EditRequest, TextLine
from redraft.tools.validation import validate_instruction_edit, validate_logits, validate_text_lines
from tests.support.synthetic_images import draw_apples

IMAGE = draw_apples(1)


@pytest.mark.parametrize(
    ("output", "message"),
    [([0.5, 1], r"shape \(2,\)"), ([[0, nan]], "NaN"), ([["yes", "no"]], "array of numbers")],
)
def test_validate_logits_raises_for_invalid_output(output, message):
    with pytest.raises(ModelError, match=f"scorer.*{message}"):
        validate_logits(output, (1, 2))


@pytest.mark.parametrize(
    ("output", "message"),
    [(None, "NoneType"), (["STOP"], "TextLine"), ([TextLine("A", Box.of(0, 0, 9, 9), 95)], "95")],
)
def test_validate_text_lines_raises_for_invalid_output(output, message):
    with pytest.raises(ModelError, match=f"ocr.*{message}"):
        validate_text_lines(output, IMAGE)


def test_validate_instruction_edit_accepts_any_size_unless_black():
    request = EditRequest(IMAGE, "add a pear", 0)
    assert validate_instruction_edit(IMAGE.resize((40, 30)), request).size == (40, 30)
    with pytest.raises(ModelError, match="black pixels"):
        validate_instruction_edit(Image.new("RGB", (40, 30)), request)
