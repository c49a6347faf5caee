"""Converts images and texts to model inputs, as transformers' processors do."""

from collections.abc import Callable
from math import ceil

import numpy as np
import torch
from PIL.Image import Image, Resampling
from scipy.ndimage import gaussian_filter
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor
from torch.nn.functional import interpolate, pad

from redraft.tools.hub_files import find_model_file, read_json_file

type Tokenize = Callable[[str], list[int]]

CLIP_WORD_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
CLIP_START_TOKEN, CLIP_END_TOKEN = "<|startoftext|>", "<|endoftext|>"


class ImagePreprocessor:
    """Each method returns a normalized tensor of shape (1, 3, side, side)."""

    def __init__(self, name: str) -> None:
        config = read_json_file(name, "preprocessor_config.json", "processor_config.json")
        config = config.get("image_processor", config)
        self._mean, self._std = (
            255 * torch.tensor(config[key]).view(3, 1, 1) for key in ("image_mean", "image_std")
        )
        self._mode = Resampling(config["resample"]).name.lower()

    def stretch_image(self, image: Image, side: int) -> Tensor:
        pixels = interpolate(_convert_to_tensor(image), side, mode=self._mode, antialias=True)
        return ((pixels - self._mean) / self._std).contiguous()

    def pad_image(self, image: Image, side: int) -> Tensor:
        """Pad `image` to a square, and resize it with OWLv2's Gaussian antialiasing."""
        longer_side = max(image.size)
        padding = (0, longer_side - image.width, 0, longer_side - image.height)
        pixels = pad(_convert_to_tensor(image).float(), padding)
        if (sigma := (longer_side / side - 1) / 2) > 0:
            blurred = gaussian_filter(
                pixels.numpy(), sigma, mode="mirror", radius=ceil(3 * sigma), axes=(2, 3)
            )
            pixels = torch.from_numpy(blurred)
        return (interpolate(pixels, side, mode=self._mode) - self._mean) / self._std


def _convert_to_tensor(image: Image) -> Tensor:
    return torch.from_numpy(np.array(image.convert("RGB")))[None].permute(0, 3, 1, 2)


def load_clip_tokenizer(name: str, max_length: int) -> Tokenize:
    path = find_model_file(name, "vocab.json", "tokenizer.json")
    if path.name == "tokenizer.json":
        return _wrap_tokenizer(Tokenizer.from_file(str(path)), max_length)
    merges_path = find_model_file(name, "merges.txt")
    tokenizer = Tokenizer(
        models.BPE.from_file(str(path), str(merges_path), end_of_word_suffix="</w>")
    )
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(CLIP_WORD_PATTERN), "removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
        ]
    )
    tokenizer.post_processor = processors.BertProcessing(
        *((token, _get_token_id(tokenizer, token)) for token in (CLIP_END_TOKEN, CLIP_START_TOKEN))
    )
    return _wrap_tokenizer(tokenizer, max_length)


def load_siglip_tokenizer(name: str, length: int) -> Tokenize:
    """Return a tokenizer that lowercases a text, and pads or truncates it to `length` tokens."""
    # SigLIP2's tokenizer.json takes 1.4 s to load, and its equivalent tokenizer.model a tenth.
    path = find_model_file(name, "tokenizer.model", "tokenizer.json")
    if path.suffix == ".json":
        tokenizer = Tokenizer.from_file(str(path))
        pad_token = read_json_file(name, "tokenizer_config.json")["pad_token"]
        tokenize, pad_id = _wrap_tokenizer(tokenizer, length), _get_token_id(tokenizer, pad_token)
    else:
        from sentencepiece import SentencePieceProcessor

        processor = SentencePieceProcessor(model_file=str(path))
        pad_id = processor.pad_id()

        def tokenize(text: str) -> list[int]:
            return [*processor.encode(text)[: length - 1], processor.eos_id()]

    return lambda text: [*tokenize(text.lower()), *[pad_id] * length][:length]


def _get_token_id(tokenizer: Tokenizer, token: str) -> int:
    if (token_id := tokenizer.token_to_id(token)) is None:
        raise ValueError(f"the tokenizer has no token {token!r}")
    return token_id


def _wrap_tokenizer(tokenizer: Tokenizer, max_length: int) -> Tokenize:
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    return lambda text: tokenizer.encode(text).ids
