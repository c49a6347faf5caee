"""Loads SAM and SAM 2. On a CPU, their encoders run below the native resolution."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate, pad

from redraft.errors import AccessError
from redraft.imaging.cache import ImageCache
from redraft.tools.devices import create_autocast
from redraft.tools.hub_files import load_pretrained
from redraft.tools.loading import once, report_pretrained_loading
from redraft.tools.meter import in_model
from redraft.tools.residency import place_model

NATIVE_SIDE = 1024
PATCH_SIZE = 16
# SAM's attention windows are 14 patches of 16 px, so this size needs no padding.
SAM_CPU_SIDE = 448
SAM2_CPU_SIDE = 640
SAM2_FEATURE_STRIDES = (4, 8, PATCH_SIZE)
CACHED_EMBEDDING_COUNT = 4
PIXEL_MEAN = torch.tensor([123.675, 116.28, 103.53])
PIXEL_STD = torch.tensor([58.395, 57.12, 57.375])

# From an embedding and (N, 4) boxes to (N, 3, H, W) mask logits and (N, 3) IoU scores. The boxes
# are in the pixels of the encoder's square input, scaled to `NATIVE_SIDE`.
type MaskDecoder = Callable[[Any, Tensor], tuple[Tensor, Tensor]]


class SamComponents(NamedTuple):
    embed_image: ImageCache[Any]
    decode_masks: MaskDecoder
    pads_input: bool  # SAM pads an image to a square, and SAM 2 stretches it.


@once
def load_sam(name: str, device: torch.device) -> SamComponents:
    """Load a hub id or a directory of SAM or SAM 2, or a .pth checkpoint of SAM."""
    from transformers import AutoConfig

    with report_pretrained_loading("segmenter", name):
        if name.endswith(".pth"):
            return _load_sam1(name, device, _load_from_checkpoint)
        match load_pretrained(AutoConfig.from_pretrained, name).model_type:
            case "sam":
                return _load_sam1(name, device, _load_from_hub)
            case "sam2" | "sam2_video":
                return _load_sam2(name, device)
            case model_type:
                raise ValueError(f"{model_type=}; expected SAM or SAM 2")


def _normalize_image(image: Image.Image, size_wh: tuple[int, int]) -> Tensor:
    """Return `image`, resized to `size_wh`, as a (1, 3, height, width) tensor."""
    pixels = torch.from_numpy(np.array(image.resize(size_wh)))
    return ((pixels - PIXEL_MEAN) / PIXEL_STD).permute(2, 0, 1)[None]


def _create_decoder(model: Any) -> MaskDecoder:
    def decode_masks(embedding: Any, boxes: Tensor) -> tuple[Tensor, Tensor]:
        output = model(image_embeddings=embedding, input_boxes=boxes[None])
        return output.pred_masks[0], output.iou_scores[0]

    return decode_masks


def _load_sam2(name: str, device: torch.device) -> SamComponents:
    from transformers import Sam2Model

    side = SAM2_CPU_SIDE if device.type == "cpu" else NATIVE_SIDE
    model = place_model(
        load_pretrained(Sam2Model.from_pretrained, name, dtype=torch.float32), device
    )
    model.backbone_feature_sizes = [[side // stride] * 2 for stride in SAM2_FEATURE_STRIDES]
    model.prompt_encoder.image_embedding_size = (side // PATCH_SIZE,) * 2

    def embed_image(image: Image.Image) -> list[Tensor]:
        with in_model(segmenter_passes=1), create_autocast(device):
            features = model.get_image_embeddings(_normalize_image(image, (side, side)).to(device))
        return [feature.float() for feature in features]

    return SamComponents(
        ImageCache(embed_image, CACHED_EMBEDDING_COUNT), _create_decoder(model), pads_input=False
    )


def _load_sam1(
    name: str,
    device: torch.device,
    load_components: Callable[[str, torch.device, int], tuple[Any, MaskDecoder]],
) -> SamComponents:
    side = SAM_CPU_SIDE if device.type == "cpu" else NATIVE_SIDE
    # The decoder uses the encoder's grid: upsampling it to the usual 64 causes striped edges.
    grid_size = side // PATCH_SIZE
    encoder, decode_masks = load_components(name, device, grid_size)
    position_embeddings = interpolate(
        encoder.pos_embed.permute(0, 3, 1, 2), grid_size, mode="bicubic"
    )
    encoder.pos_embed = torch.nn.Parameter(position_embeddings.permute(0, 2, 3, 1))
    encoder.patch_embed.image_size = (side, side)

    def embed_image(image: Image.Image) -> Tensor:
        width, height = (max(round(length * side / max(image.size)), 1) for length in image.size)
        pixels = pad(_normalize_image(image, (width, height)), (0, side - width, 0, side - height))
        with in_model(segmenter_passes=1), create_autocast(device):
            output = encoder(pixels.to(device))
        return getattr(output, "last_hidden_state", output).float()

    return SamComponents(
        ImageCache(embed_image, CACHED_EMBEDDING_COUNT), decode_masks, pads_input=True
    )


def _load_from_hub(name: str, device: torch.device, grid_size: int) -> tuple[Any, MaskDecoder]:
    from transformers import SamModel

    model = place_model(
        load_pretrained(SamModel.from_pretrained, name, dtype=torch.float32), device
    )
    model.config.prompt_encoder_config.image_embedding_size = grid_size
    model.prompt_encoder.image_embedding_size = (grid_size, grid_size)
    return model.vision_encoder, _create_decoder(model)


def _load_from_checkpoint(
    name: str, device: torch.device, grid_size: int
) -> tuple[Any, MaskDecoder]:
    try:
        from segment_anything import sam_model_registry
    except ImportError:
        raise AccessError(
            f"{name} needs the segment-anything extra: pip install segment-anything"
        ) from None
    weights = torch.load(Path(name), map_location="cpu", weights_only=True)
    width = weights["image_encoder.pos_embed"].shape[-1]
    model = sam_model_registry[{768: "vit_b", 1024: "vit_l", 1280: "vit_h"}[width]]()
    model.load_state_dict(weights)
    place_model(model, device)
    model.prompt_encoder.image_embedding_size = (grid_size, grid_size)

    def decode_masks(embedding: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        prompts = model.prompt_encoder(points=None, boxes=boxes, masks=None)
        return model.mask_decoder(embedding, model.prompt_encoder.get_dense_pe(), *prompts, True)

    return model.image_encoder, decode_masks
