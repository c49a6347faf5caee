"""Each family's real pipeline class with tiny random weights and a native side of 64 pixels."""

import json
import re
from string import ascii_lowercase

import diffusers
import numpy as np
import torch
import transformers
from PIL import Image

from redraft.tools.roles import Patch

SIDE = 64
WIDTH = 16
SPECIAL_TOKENS = ["<|startoftext|>", "<|endoftext|>"]
QWEN_CONTROL_TOKENS = [
    f"<|{name}|>" for name in ("im_start", "vision_start", "vision_end", "image_pad", "video_pad")
]


def create_tokenizer():
    """Create a CLIP tokenizer with one token per letter."""
    tokens = [
        *SPECIAL_TOKENS,
        *ascii_lowercase,
        *(f"{letter}</w>" for letter in ascii_lowercase + ","),
    ]
    tokenizer = transformers.CLIPTokenizer(
        vocab={token: index for index, token in enumerate(tokens)}, merges=[]
    )
    tokenizer.model_max_length = 77
    tokenizer.chat_template = "{{ messages[0].content }}"
    return tokenizer


def create_qwen_tokenizer():
    vocab = {token: index for index, token in enumerate([SPECIAL_TOKENS[1], *ascii_lowercase])}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocab, merges=[])
    tokenizer.chat_template = "{{ messages[0].content }}"
    return tokenizer


def create_qwen_processor(processor_class, patch_size, characters=ascii_lowercase, **options):
    """Create a Qwen vision-language processor with one token per character."""
    vocab = {token: index for index, token in enumerate([SPECIAL_TOKENS[1], *characters])}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocab, merges=[])
    tokenizer.add_special_tokens(
        {"eos_token": "<|im_end|>", "additional_special_tokens": QWEN_CONTROL_TOKENS}
    )
    pixel_counts = {"shortest_edge": 56**2, "longest_edge": 112**2}
    return processor_class(
        image_processor=transformers.Qwen2VLImageProcessor(
            size=pixel_counts, patch_size=patch_size
        ),
        tokenizer=tokenizer,
        video_processor=transformers.Qwen2VLVideoProcessor(),
        **options,
    )


def get_vision_token_ids(processor):
    names = {
        "image": "image_pad",
        "video": "video_pad",
        "vision_start": "vision_start",
        "vision_end": "vision_end",
    }
    return {
        f"{key}_token_id": processor.tokenizer.convert_tokens_to_ids(f"<|{name}|>")
        for key, name in names.items()
    }


def create_text_config(layers=2):
    return {
        "vocab_size": 64,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": layers,
        "num_attention_heads": 2,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }


def create_clip(model_class=transformers.CLIPTextModel):
    return model_class(transformers.CLIPTextConfig(**create_text_config(), projection_dim=WIDTH))


def create_t5():
    config = transformers.T5Config(
        vocab_size=64, d_model=WIDTH, d_ff=8, d_kv=8, num_layers=1, num_heads=1
    )
    return transformers.T5EncoderModel(config)


def create_qwen3(model_class, layers):
    config = create_text_config(layers) | {"num_attention_heads": 1, "num_key_value_heads": 1}
    return model_class(transformers.Qwen3Config(**config, head_dim=4))


def create_vae(channels, model_class=diffusers.AutoencoderKL, **overrides):
    return model_class(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(4, 4, 4, 4),
        layers_per_block=1,
        norm_num_groups=1,
        latent_channels=channels,
        **overrides,
    )


def create_unet(**overrides):
    return diffusers.UNet2DConditionModel(
        **{
            "sample_size": SIDE // 8,
            "block_out_channels": (8, 8),
            "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
            "up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D"),
            "layers_per_block": 1,
            "norm_num_groups": 2,
            "attention_head_dim": 2,
            "cross_attention_dim": WIDTH,
        }
        | overrides
    )


SCHEDULE = {"beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012}
ATTENTION = {"num_layers": 1, "attention_head_dim": 8, "num_attention_heads": 2}


def create_sd(model_class=diffusers.StableDiffusionPipeline, scheduler=None, **unet_changes):
    return model_class(
        vae=create_vae(4),
        text_encoder=create_clip(),
        tokenizer=create_tokenizer(),
        unet=create_unet(**unet_changes),
        scheduler=scheduler
        or diffusers.PNDMScheduler(**SCHEDULE, skip_prk_steps=True, steps_offset=1),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def create_sd_zero_snr():
    """Create a v-prediction model, like Stable Diffusion 2, with zero terminal SNR."""
    scheduler = diffusers.DDIMScheduler(
        **SCHEDULE,
        prediction_type="v_prediction",
        rescale_betas_zero_snr=True,
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )
    return create_sd(scheduler=scheduler, use_linear_projection=True)


def create_sd_inpainting():
    return create_sd(diffusers.StableDiffusionInpaintPipeline, in_channels=9)


def create_sdxl():
    return diffusers.StableDiffusionXLPipeline(
        vae=create_vae(4),
        text_encoder=create_clip(),
        text_encoder_2=create_clip(transformers.CLIPTextModelWithProjection),
        tokenizer=create_tokenizer(),
        tokenizer_2=create_tokenizer(),
        unet=create_unet(
            cross_attention_dim=2 * WIDTH,
            addition_embed_type="text_time",
            addition_time_embed_dim=2,
            projection_class_embeddings_input_dim=6 * 2 + WIDTH,
        ),
        scheduler=diffusers.EulerDiscreteScheduler(
            **SCHEDULE, timestep_spacing="leading", steps_offset=1
        ),
    )


def create_sd3():
    transformer = diffusers.SD3Transformer2DModel(
        **ATTENTION,
        sample_size=SIDE // 8,
        joint_attention_dim=2 * WIDTH,
        caption_projection_dim=16,
        pooled_projection_dim=2 * WIDTH,
    )
    return diffusers.StableDiffusion3Pipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0),
        vae=create_vae(16, shift_factor=0.1),
        text_encoder=create_clip(transformers.CLIPTextModelWithProjection),
        text_encoder_2=create_clip(transformers.CLIPTextModelWithProjection),
        text_encoder_3=None,
        tokenizer=create_tokenizer(),
        tokenizer_2=create_tokenizer(),
        tokenizer_3=None,
    )


def create_flux(guidance_embeds=True):
    transformer = diffusers.FluxTransformer2DModel(
        **ATTENTION,
        in_channels=16,
        num_single_layers=1,
        joint_attention_dim=WIDTH,
        pooled_projection_dim=WIDTH,
        axes_dims_rope=(4, 2, 2),
        guidance_embeds=guidance_embeds,
    )
    return diffusers.FluxPipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=guidance_embeds),
        vae=create_vae(4, shift_factor=0.1),
        text_encoder=create_clip(),
        text_encoder_2=create_t5(),
        tokenizer=create_tokenizer(),
        tokenizer_2=create_tokenizer(),
    )


def create_schnell():
    return create_flux(guidance_embeds=False)


def create_klein(is_distilled=True):
    transformer = diffusers.Flux2Transformer2DModel(
        **ATTENTION,
        in_channels=16,
        num_single_layers=1,
        joint_attention_dim=3 * WIDTH,
        axes_dims_rope=(2, 2, 2, 2),
        guidance_embeds=False,
    )
    return diffusers.Flux2KleinPipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        vae=create_vae(4, diffusers.AutoencoderKLFlux2),
        text_encoder=create_qwen3(
            transformers.Qwen3ForCausalLM, layers=27
        ),  # The pipeline reads layer 27.
        tokenizer=create_qwen_tokenizer(),
        is_distilled=is_distilled,
    )


def create_z_image():
    transformer = diffusers.ZImageTransformer2DModel(
        in_channels=4,
        dim=16,
        n_layers=1,
        n_refiner_layers=1,
        n_heads=2,
        n_kv_heads=2,
        cap_feat_dim=WIDTH,
        axes_dims=[4, 2, 2],
    )
    for token in (transformer.x_pad_token, transformer.cap_pad_token):
        torch.nn.init.zeros_(token)  # diffusers leaves them uninitialized.
    return diffusers.ZImagePipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0),
        vae=create_vae(4, shift_factor=0.1),
        text_encoder=create_qwen3(transformers.Qwen3Model, layers=2),
        tokenizer=create_qwen_tokenizer(),
    )


def create_qwen_image():
    rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 1e6}
    vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2}
    config = transformers.Qwen2_5_VLConfig(
        text_config=create_text_config(1) | {"num_key_value_heads": 2, "rope_parameters": rope},
        vision_config=vision | {"out_hidden_size": WIDTH},
    )
    transformer = diffusers.QwenImageTransformer2DModel(
        **ATTENTION,
        in_channels=16,
        out_channels=4,
        joint_attention_dim=WIDTH,
        axes_dims_rope=(4, 2, 2),
    )
    return diffusers.QwenImagePipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
        vae=diffusers.AutoencoderKLQwenImage(
            base_dim=4,
            z_dim=4,
            dim_mult=[1, 2, 2, 2],
            num_res_blocks=1,
            temperal_downsample=[False, True, True],
            latents_mean=[0.0] * 4,
            latents_std=[1.0] * 4,
        ),
        text_encoder=transformers.Qwen2_5_VLForConditionalGeneration(config),
        tokenizer=create_qwen_tokenizer(),
    )


def create_kontext():
    return diffusers.FluxKontextPipeline(**create_flux().components)


def create_pix2pix():
    return create_sd(diffusers.StableDiffusionInstructPix2PixPipeline, in_channels=8)


def create_qwen_edit(model_class=diffusers.QwenImageEditPlusPipeline):
    components = create_qwen_image().components
    processor = create_qwen_processor(transformers.Qwen2VLProcessor, patch_size=14)
    components["text_encoder"].config.update(get_vision_token_ids(processor))
    return model_class(**components, processor=processor)


def create_first_qwen_edit():
    return create_qwen_edit(diffusers.QwenImageEditPipeline)


def create_chroma():
    """Create a pipeline that is not in `FAMILIES`."""
    transformer = diffusers.ChromaTransformer2DModel(
        **ATTENTION,
        in_channels=16,
        num_single_layers=1,
        joint_attention_dim=WIDTH,
        axes_dims_rope=(4, 2, 2),
        approximator_hidden_dim=8,
        approximator_layers=1,
    )
    return diffusers.ChromaPipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=create_vae(4, shift_factor=0.1),
        text_encoder=create_t5(),
        tokenizer=create_tokenizer(),
    )


def save_model(create_pipeline, directory, **config):
    """Save the pipeline to `directory`, with `config` as its redraft.json."""
    torch.manual_seed(0)
    create_pipeline().save_pretrained(directory)
    # Most transformer pipelines assume a native side of 128 latent pixels, whatever the weights.
    config = {"capabilities": {"size": SIDE}} | config
    (directory / "redraft.json").write_text(json.dumps(config))
    return str(directory)


def create_patch(size=(64, 64), seed=0, **changes):
    """Create a noise image whose left half is masked."""
    pixels = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    inpaint_mask = np.zeros(pixels.shape[:2], bool)
    inpaint_mask[:, : size[0] // 2] = True
    fields = {
        "image": Image.fromarray(pixels),
        "holes": inpaint_mask,
        "prompt": "a cat",
        "seed": seed,
    }
    return Patch(**fields | changes)


# How the original Stable Diffusion code names the layers of `create_sd()`. Applied in order.
UNET_NAMES = {
    r"(resnets\.\d)\.norm1": r"\1.in_layers.0",
    r"(resnets\.\d)\.conv1": r"\1.in_layers.2",
    r"(resnets\.\d)\.norm2": r"\1.out_layers.0",
    r"(resnets\.\d)\.conv2": r"\1.out_layers.3",
    "time_emb_proj": "emb_layers.1",
    "conv_shortcut": "skip_connection",
    "time_embedding.linear_1": "time_embed.0",
    "time_embedding.linear_2": "time_embed.2",
    "conv_in": "input_blocks.0.0",
    "conv_norm_out": "out.0",
    "conv_out": "out.2",
    "down_blocks.0.resnets.0": "input_blocks.1.0",
    "down_blocks.0.downsamplers.0.conv": "input_blocks.2.0.op",
    "down_blocks.1.resnets.0": "input_blocks.3.0",
    "down_blocks.1.attentions.0": "input_blocks.3.1",
    "mid_block.resnets.0": "middle_block.0",
    "mid_block.attentions.0": "middle_block.1",
    "mid_block.resnets.1": "middle_block.2",
    r"up_blocks.0.resnets.(\d)": r"output_blocks.\1.0",
    r"up_blocks.0.attentions.(\d)": r"output_blocks.\1.1",
    "up_blocks.0.upsamplers.0": "output_blocks.1.2",
    "up_blocks.1.resnets.0": "output_blocks.2.0",
    "up_blocks.1.resnets.1": "output_blocks.3.0",
    "^": "model.diffusion_model.",
}
VAE_NAMES = {
    r"down_blocks.(\d)": r"down.\1",
    r"up_blocks.(\d)": lambda match: f"up.{3 - int(match[1])}",
    r"mid_block.resnets.(\d)": lambda match: f"mid.block_{int(match[1]) + 1}",
    "mid_block.attentions.0": "mid.attn_1",
    "resnets": "block",
    "samplers.0": "sample",
    "group_norm": "norm",
    "to_out.0": "proj_out",
    "to_([qkv])": r"\1",
    "conv_norm_out": "norm_out",
    "^": "first_stage_model.",
}
CLIP_NAMES = {r"^(text_model\.)?": "cond_stage_model.transformer.text_model."}


def convert_to_original_weights(pipeline):
    """Return the weights of `create_sd()` in the single-file checkpoint layout."""
    weights = {}
    components = {
        pipeline.unet: UNET_NAMES,
        pipeline.vae: VAE_NAMES,
        pipeline.text_encoder: CLIP_NAMES,
    }
    for component, renames in components.items():
        for name, tensor in component.state_dict().items():
            for old, new in renames.items():
                name = re.sub(old, new, name)
            # The original VAE implements attention projections as 1 x 1 convolutions.
            is_projection = "attn_1" in name and tensor.ndim == 2
            weights[name] = tensor[..., None, None] if is_projection else tensor
    return weights
