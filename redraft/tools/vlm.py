"""A local vision-language model, shared by the judge and the chat role."""

from threading import Lock
from typing import Any, NamedTuple

from redraft.tools.devices import select_device, select_dtype
from redraft.tools.hardware import announce_device
from redraft.tools.hub_files import load_pretrained
from redraft.tools.loading import once, report_pretrained_loading
from redraft.tools.quantization import quantize_linear_layers, should_quantize
from redraft.tools.residency import place_model


class Vlm(NamedTuple):
    model: Any
    processor: Any
    lock: Lock  # Held while the processor or the model is in use.


@once
def load_vlm(name: str, device: str | None, /, *, role: str) -> Vlm:
    from transformers import AutoModelForImageTextToText, AutoProcessor

    torch_device = announce_device(select_device(device))
    with report_pretrained_loading(role, name):
        processor = load_pretrained(AutoProcessor.from_pretrained, name)
        model = load_pretrained(
            AutoModelForImageTextToText.from_pretrained, name, dtype=select_dtype(torch_device)
        )
    if hasattr(processor.image_processor, "do_image_splitting"):
        # Image splitting would cost 17 vision encoder forward passes per image.
        processor.image_processor.do_image_splitting = False
    if should_quantize(name, torch_device):
        quantize_linear_layers(model.model.vision_model.encoder)
    return Vlm(place_model(model, torch_device), processor, Lock())
