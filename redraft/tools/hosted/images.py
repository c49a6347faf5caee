"""Generator and editor backends on the OpenAI Images API, which accepts no seed."""

from base64 import b64decode
from functools import cached_property, partial
from io import BytesIO
from typing import Any, Literal

import numpy as np
from PIL import Image, ImageOps

from redraft.imaging.encoding import encode_without_metadata
from redraft.imaging.masks import Mask
from redraft.tools.hosted.endpoint import OPENAI_URL, Endpoint, find_endpoint
from redraft.tools.hosted.sizes import find_valid_size
from redraft.tools.meter import record_usage
from redraft.tools.padding import edit_with_padding, pad_array
from redraft.tools.roles import Capabilities, Drawing, EditRequest, Patch

DEFAULT_SIDE = 1024
MAX_EDIT_PIXELS = 2560 * 1440
FILL_PROMPT = (
    "Repaint only the masked area, in the light, scale and style of the rest of the picture."
)
BLEND_PROMPT = (
    "Keep the shapes and places of what the masked area holds, and blend it in with the rest."
)


class _ImagesApi:
    role: str
    capabilities = Capabilities(size=DEFAULT_SIDE, paid=True, remote=True)

    def __init__(self, model: str, timeout: float, quality: str | None = None) -> None:
        self.model, self.timeout, self.quality = model, timeout, quality

    @cached_property
    def endpoint(self) -> Endpoint:
        return find_endpoint(self.role, self.model)

    def _request_image(
        self, action: Literal["generate", "edit"], size_wh: tuple[int, int], **fields: Any
    ) -> Image.Image:
        # Imported lazily: the SDK takes a second to import.
        from openai import BadRequestError, OpenAI, omit

        from redraft.tools.hosted.errors import Service
        from redraft.tools.hosted.retry import call_with_retry

        model, url, key, _ = self.endpoint

        def send_request() -> Any:
            with OpenAI(
                base_url=url, api_key=key.get_secret_value(), timeout=self.timeout, max_retries=0
            ) as client:
                send_fields = partial(
                    getattr(client.images, action),
                    model=model,
                    size="{}x{}".format(*size_wh),
                    background="opaque",
                    quality=self.quality or omit,
                    **fields,
                )
                try:
                    response = send_fields()
                except BadRequestError as error:
                    # `store` is documented for JSON edits only. A rejected request is not billed.
                    if error.param != "store":
                        raise
                    response = send_fields(store=omit)
            if not (getattr(response, "data", None) and response.data[0].b64_json):
                raise ValueError("The response contains no `b64_json` image.")
            return Image.open(BytesIO(b64decode(response.data[0].b64_json))).convert(
                "RGB"
            ), response

        service = Service.from_endpoint(self.role, self.endpoint)
        image, response = call_with_retry(service, send_request, "image_calls", self.timeout)
        if usage := response.usage:
            record_usage(
                input_tokens=usage.input_tokens or 0, output_tokens=usage.output_tokens or 0
            )
        return image


class HostedGenerator(_ImagesApi):
    role = "generator"

    def generate(self, drawing: Drawing) -> Image.Image:
        size_wh = drawing.size or (DEFAULT_SIDE, DEFAULT_SIDE)
        prompt = _append_negative_prompt(drawing.prompt, drawing.negative_prompt)
        image = self._request_image("generate", find_valid_size(*size_wh), prompt=prompt)
        return ImageOps.fit(image, size_wh, Image.Resampling.LANCZOS)


class HostedEditor(_ImagesApi):
    role = "editor"
    capabilities = _ImagesApi.capabilities.replace_fields(prefers_masks=True)

    def blend(self, patch: Patch) -> Image.Image:
        """Inpaint `patch.holes` and return the whole crop at its original size.

        The API treats the mask as a hint and regenerates every pixel, so the caller must composite
        only the masked region.
        """
        if not patch.holes.any():
            return patch.image
        instruction = FILL_PROMPT if patch.strength >= 1 else BLEND_PROMPT
        edit_prompt = f"{instruction} Afterwards it shows: {patch.prompt}"
        prompt = _append_negative_prompt(edit_prompt, patch.negative_prompt)
        return edit_with_padding(
            patch.image, partial(self._request_edit, prompt, pad_array(patch.holes))
        )

    def edit_image(self, request: EditRequest) -> Image.Image:
        """Return the edited image at the size of `request.image`. Every pixel may change."""
        return edit_with_padding(
            request.image, partial(self._request_edit, request.instruction, None)
        )

    def _request_edit(
        self, prompt: str, inpaint_mask: Mask | None, image: Image.Image
    ) -> Image.Image:
        size_wh = find_valid_size(*image.size, MAX_EDIT_PIXELS)
        images = {"image": image.resize(size_wh, Image.Resampling.LANCZOS)}
        if inpaint_mask is not None:
            images["mask"] = _create_alpha_mask(inpaint_mask, size_wh)
        fields: dict[str, Any] = {
            name: (f"{name}.png", encode_without_metadata(upload))
            for name, upload in images.items()
        }
        # Only OpenAI stores edits, and other servers may reject the field.
        if self.endpoint.url == OPENAI_URL:
            fields["store"] = False
        return self._request_image("edit", size_wh, prompt=prompt, **fields)


def _append_negative_prompt(prompt: str, negative_prompt: str) -> str:
    """Append `negative_prompt` as an instruction, because the API has no such parameter."""
    if not negative_prompt.strip():
        return prompt
    return f"{prompt}\n\nKeep all of this out of the picture: {negative_prompt}"


def _create_alpha_mask(inpaint_mask: Mask, size_wh: tuple[int, int]) -> Image.Image:
    """Return an RGBA mask that is transparent where `inpaint_mask` is set.

    Box filtering keeps thin regions when the mask is downscaled.
    """
    coverage = Image.fromarray(inpaint_mask.astype(np.float32)).resize(
        size_wh, Image.Resampling.BOX
    )
    mask = Image.new("RGBA", size_wh)
    mask.putalpha(Image.fromarray(np.asarray(coverage) == 0))
    return mask
