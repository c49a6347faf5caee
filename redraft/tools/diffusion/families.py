"""The differences between the pipeline families that can edit."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class PipelineFamily:
    name: str
    # The pipeline classes of its checkpoints, other than `inpaint_class_name`.
    class_names: tuple[str, ...]
    inpaint_class_name: str | None
    is_flow_matching: bool = True  # False: a noise schedule that DDIM can invert.
    patch_size: int = 2  # The side, in latent pixels, of one denoiser token.
    tokenizer: str = "tokenizer"  # The component with the longest token limit.
    guidance_argument: str = "guidance_scale"
    empty_negative_prompt: str | None = None  # The value that means no negative prompt.
    # The denoising loop's tensors that hold both halves of a classifier-free guidance batch. If
    # empty, guidance cannot be disabled partway.
    cfg_batched_tensors: tuple[str, ...] = ()
    generates: bool = True  # Whether it runs without an input image.
    # Whether it takes an image and an instruction. Its inpainting then sees the masked content too.
    follows_instructions: bool = False
    max_input_area: int | None = None  # In pixels. The pipeline resizes a larger input image.
    resizes_input: bool = False  # Whether it scales every input image to 1 megapixel.
    supports_float16: bool = True


_CFG_BATCHED_TENSORS = ("prompt_embeds", "mask", "masked_image_latents")

SD = PipelineFamily(
    name="Stable Diffusion 1 and 2",
    class_names=("StableDiffusionPipeline", "LatentConsistencyModelPipeline"),
    inpaint_class_name="StableDiffusionInpaintPipeline",
    is_flow_matching=False,
    patch_size=1,
    cfg_batched_tensors=_CFG_BATCHED_TENSORS,
)
SDXL = PipelineFamily(
    name="SDXL",
    class_names=("StableDiffusionXLPipeline",),
    inpaint_class_name="StableDiffusionXLInpaintPipeline",
    is_flow_matching=False,
    patch_size=1,
    cfg_batched_tensors=(*_CFG_BATCHED_TENSORS, "add_text_embeds", "add_time_ids"),
)
SD3 = PipelineFamily(
    name="SD3",
    class_names=("StableDiffusion3Pipeline",),
    inpaint_class_name="StableDiffusion3InpaintPipeline",
    cfg_batched_tensors=(*_CFG_BATCHED_TENSORS, "pooled_prompt_embeds"),
)
FLUX = PipelineFamily(
    name="Flux",
    class_names=("FluxPipeline",),
    inpaint_class_name="FluxInpaintPipeline",
    tokenizer="tokenizer_2",
)
KLEIN = PipelineFamily(
    name="FLUX.2 klein",
    class_names=("Flux2KleinPipeline",),
    inpaint_class_name="Flux2KleinInpaintPipeline",
    follows_instructions=True,
    max_input_area=1024**2,
)
Z_IMAGE = PipelineFamily(
    name="Z-Image",
    class_names=("ZImagePipeline",),
    inpaint_class_name="ZImageInpaintPipeline",
    supports_float16=False,
)
QWEN = PipelineFamily(
    name="Qwen-Image",
    class_names=("QwenImagePipeline",),
    inpaint_class_name="QwenImageInpaintPipeline",
    guidance_argument="true_cfg_scale",
    empty_negative_prompt=" ",
)
KONTEXT = PipelineFamily(
    name="FLUX.1 Kontext",
    class_names=("FluxKontextPipeline",),
    inpaint_class_name=None,
    tokenizer="tokenizer_2",
    follows_instructions=True,
)
QWEN_EDIT = replace(
    QWEN,
    name="Qwen-Image-Edit",
    class_names=("QwenImageEditPipeline", "QwenImageEditPlusPipeline"),
    inpaint_class_name=None,
    generates=False,
    follows_instructions=True,
    resizes_input=True,
)
PIX2PIX = PipelineFamily(
    name="InstructPix2Pix",
    class_names=("StableDiffusionInstructPix2PixPipeline",),
    inpaint_class_name=None,
    is_flow_matching=False,
    patch_size=1,
    generates=False,
    follows_instructions=True,
)
FAMILIES = (SD, SDXL, SD3, FLUX, KLEIN, Z_IMAGE, QWEN, KONTEXT, QWEN_EDIT, PIX2PIX)
# Other pipelines only generate. Their patch size is unknown, and the common ones divide 4.
OTHER = PipelineFamily(name="other", class_names=(), inpaint_class_name=None, patch_size=4)


def get_family(pipeline_class: str) -> PipelineFamily:
    matches = (
        family
        for family in FAMILIES
        if pipeline_class in (*family.class_names, family.inpaint_class_name)
    )
    return next(matches, OTHER)
