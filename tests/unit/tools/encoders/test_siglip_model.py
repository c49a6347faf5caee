"""The forward passes against transformers' own, on random weights in each file format."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from redraft.errors import AccessError
from redraft.tools import devices
from redraft.tools.siglip import SiglipScorer
from tests.support import tiny_pipelines as tiny

TEXTS = ["a cat", "two dogs, " * 9]


@pytest.fixture
def model():
    torch.manual_seed(0)
    tower_config = tiny.create_text_config()
    vision_config = tower_config | {"image_size": 34, "patch_size": 16}
    return transformers.SiglipModel(
        transformers.SiglipConfig(text_config=tower_config, vision_config=vision_config)
    ).eval()


@pytest.fixture
def processor(tmp_path):
    image_processor = transformers.SiglipImageProcessor(size={"height": 34, "width": 34})
    processor = transformers.SiglipProcessor(image_processor, tiny.create_tokenizer())
    processor.save_pretrained(tmp_path)
    return processor


@pytest.mark.parametrize("file_format", ["safetensors", "shards", "pickle"])
def test_score_texts_matches_transformers(tmp_path, monkeypatch, model, processor, file_format):
    monkeypatch.setattr(devices, "select_dtype", lambda device: torch.float32)
    model.save_pretrained(tmp_path, max_shard_size="20KB" if file_format == "shards" else "1GB")
    if file_format == "pickle":
        (tmp_path / "model.safetensors").unlink()
        torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    pixels = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    images = [Image.fromarray(pixels), Image.fromarray(pixels[:9, :20])]
    inputs = processor(
        images, TEXTS, padding="max_length", truncation=True, max_length=64, return_tensors="pt"
    )
    with torch.inference_mode():
        expected = model(inputs.input_ids, inputs.pixel_values).logits_per_image.numpy()
    logits = SiglipScorer(str(tmp_path)).score_texts(images, TEXTS)
    assert logits == pytest.approx(expected, abs=1e-3)


def test_load_model_raises_for_truncated_weights(tmp_path, model, processor):
    model.save_pretrained(tmp_path)
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(AccessError, match=r"model\.safetensors is corrupt"):
        SiglipScorer(str(tmp_path)).load_model()
