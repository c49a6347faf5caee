from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from redraft.imaging import encoding
from redraft.imaging.metadata import Metadata


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1, 3), (9, 5, 1), (9, 5, 2), (9, 5, 3), (1, 40, 4)])
def test_encode_png_levels_round_trips_pixels_and_text(monkeypatch, dtype, shape):
    monkeypatch.setattr(encoding, "PNG_CHUNK_BYTES", 50)
    levels = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=shape, dtype=dtype)[::-1]
    content = encoding.encode_png_levels(levels, None, Metadata(text={"IDAT": "a cat"}))
    assert np.array_equal(np.atleast_3d(imagecodecs.png_decode(content)), levels)
    assert Image.open(BytesIO(content)).text == {"IDAT": "a cat"}
