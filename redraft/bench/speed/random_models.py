"""Saves models with the published architectures and random weights, for timing without downloads.

Weight values affect a model's output but not its run time or memory use.
"""

from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from redraft.tools.presets import BUILTIN_MODEL_DIRECTORY

QWEN_VISION_TOKENS = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
QWEN_CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% for part in message.content %}{% if part.type == 'image' %}"
    "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}{% endfor %}"
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# By parameter count: hidden size, MLP size, layers, heads, key-value heads, linear value heads.
QWEN_SHAPES = {"2B": (2048, 6144, 24, 8, 2, 16), "4B": (2560, 9216, 32, 16, 4, 32)}


def _load_clip_tokenizer() -> Any:
    return transformers.AutoTokenizer.from_pretrained(
        BUILTIN_MODEL_DIRECTORY / "tokenizer", model_max_length=77
    )


def _create_vae(vae_class: Any, **options: Any) -> Any:
    return vae_class(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        **options,
    )


def _save_model(model: Any, processor: Any, directory: Path) -> None:
    model.save_pretrained(directory)
    processor.save_pretrained(directory)


def save_stable_diffusion(directory: Path, side: int) -> None:
    """Save Stable Diffusion 1.5: an 860M-parameter UNet, its VAE and CLIP ViT-L."""
    vae = _create_vae(diffusers.AutoencoderKL, sample_size=side)
    # The output is then nearly gray. Strong noise could be rejected as an artifact.
    for weights in vae.decoder.conv_out.parameters():
        weights.data.mul_(0.1)
    text_config = transformers.CLIPTextConfig(
        hidden_size=768, intermediate_size=3072, num_attention_heads=12
    )
    diffusers.StableDiffusionPipeline(
        vae=vae,
        text_encoder=transformers.CLIPTextModel(text_config),
        tokenizer=_load_clip_tokenizer(),
        unet=diffusers.UNet2DConditionModel(sample_size=side // 8, cross_attention_dim=768),
        scheduler=diffusers.PNDMScheduler(
            beta_schedule="scaled_linear",
            beta_start=0.00085,
            beta_end=0.012,
            skip_prk_steps=True,
            steps_offset=1,
        ),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(directory)


def save_klein(directory: Path) -> None:
    """Save FLUX.2 klein 4B, whose text encoder is Qwen3-4B."""
    text_config = transformers.Qwen3Config(
        hidden_size=2560,
        intermediate_size=9728,
        num_hidden_layers=36,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
    )
    tokenizer = create_qwen_tokenizer()
    tokenizer.chat_template = "{{ messages[0].content }}"
    diffusers.Flux2KleinPipeline(
        transformer=diffusers.Flux2Transformer2DModel(
            num_layers=5,
            num_single_layers=20,
            num_attention_heads=24,
            joint_attention_dim=3 * text_config.hidden_size,
            guidance_embeds=False,
        ).bfloat16(),
        text_encoder=transformers.Qwen3ForCausalLM(text_config).bfloat16(),
        vae=_create_vae(diffusers.AutoencoderKLFlux2).bfloat16(),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        tokenizer=tokenizer,
        is_distilled=True,
    ).save_pretrained(directory)


def save_owlv2(directory: Path) -> None:
    """Save OWLv2 base, with 16 px patches at 960 px."""
    config = transformers.Owlv2Config(vision_config={"image_size": 960, "patch_size": 16})
    processor = transformers.Owlv2Processor(
        transformers.Owlv2ImageProcessor(), _load_clip_tokenizer()
    )
    model = transformers.Owlv2ForObjectDetection(config)
    # Random class logits would yield thousands of detections, which no real image has.
    model.class_head.logit_shift.weight.data.zero_()
    model.class_head.logit_shift.bias.data.fill_(-10)
    _save_model(model, processor, directory)


def save_sam2(directory: Path) -> None:
    """Save SAM 2.1 tiny, which is the default configuration."""
    transformers.Sam2Model(transformers.Sam2Config()).save_pretrained(directory)


def save_siglip2(directory: Path) -> None:
    """Save SigLIP2 base at 224 px."""
    config = transformers.SiglipConfig(text_config={"vocab_size": 256_000})
    processor = transformers.SiglipProcessor(
        transformers.SiglipImageProcessor(), _load_clip_tokenizer()
    )
    _save_model(transformers.SiglipModel(config), processor, directory)


def create_qwen_tokenizer() -> Any:
    """Create a Qwen tokenizer with one token per byte."""
    tokens = ["<|endoftext|>", *sorted(ByteLevel.alphabet())]
    tokenizer = transformers.Qwen2Tokenizer(
        vocab={token: index for index, token in enumerate(tokens)}, merges=[]
    )
    control_tokens = ["<|im_start|>", *QWEN_VISION_TOKENS.values()]
    tokenizer.add_special_tokens(
        {"eos_token": "<|im_end|>", "additional_special_tokens": control_tokens}
    )
    return tokenizer


def save_qwen(directory: Path, parameter_count: str) -> None:
    """Save Qwen3.5 with `parameter_count` parameters, which is a key of `QWEN_SHAPES`."""
    width, mlp_width, layers, heads, key_value_heads, linear_heads = QWEN_SHAPES[parameter_count]
    tokenizer = create_qwen_tokenizer()
    processor = transformers.Qwen3VLProcessor(
        image_processor=transformers.Qwen2VLImageProcessor(
            size={"shortest_edge": 256**2, "longest_edge": 4096**2}, patch_size=16
        ),
        tokenizer=tokenizer,
        video_processor=transformers.Qwen2VLVideoProcessor(),
        chat_template=QWEN_CHAT_TEMPLATE,
    )
    config = transformers.Qwen3_5Config(
        text_config={
            "hidden_size": width,
            "intermediate_size": mlp_width,
            "num_hidden_layers": layers,
            "num_attention_heads": heads,
            "num_key_value_heads": key_value_heads,
            "linear_num_value_heads": linear_heads,
            "tie_word_embeddings": True,
        },
        vision_config={
            "depth": 24,
            "hidden_size": 1024,
            "intermediate_size": 4096,
            "out_hidden_size": width,
        },
        tie_word_embeddings=True,
        **{
            key: tokenizer.convert_tokens_to_ids(token) for key, token in QWEN_VISION_TOKENS.items()
        },
    )
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    _save_model(model, processor, directory)
