"""A vision-language model's next-token logits for a batch of questions about one image."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import batched
from typing import Any, NamedTuple

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from redraft.imaging.cache import ImageCache
from redraft.imaging.io import downscale_image
from redraft.tools.meter import in_model
from redraft.tools.vlm import Vlm

MAX_IMAGE_SIDE = 768
BATCH_SIZE = 8  # Each question needs its own copy of the image's attention cache.
QUESTION_PLACEHOLDER = "{question}"


class ImagePrefix(NamedTuple):
    """The model's state after the tokens that precede the question, which include the image."""

    attention_cache: Any
    next_position: int


class AnswerLogitReader:
    def __init__(self, vlm: Vlm) -> None:
        self._vlm = vlm
        content = [{"type": "image"}, {"type": "text", "text": QUESTION_PLACEHOLDER}]
        prompt = vlm.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            enable_thinking=False,
        )
        self._prefix_text, self._suffix_text = prompt.split(QUESTION_PLACEHOLDER)
        self._get_prefix = ImageCache(self._encode_prefix, size=8)

    @torch.inference_mode()
    def compute_logits(
        self, image: Image, questions: list[str], answers: Sequence[str], prefill: str = ""
    ) -> Tensor:
        """Return the logit of each answer's first token after `prefill`, a row per question."""
        downscaled_image = downscale_image(image, MAX_IMAGE_SIDE)
        texts = [question + self._suffix_text + prefill for question in questions]
        with self._vlm.lock, in_model(judge_passes=len(questions)):
            prefix = self._get_prefix(downscaled_image)
            answer_ids = [token_ids[0] for token_ids in self._tokenize_texts(answers)]
            batches = batched(self._tokenize_texts(texts), BATCH_SIZE, strict=False)
            logits = [self._continue_prefix(prefix, batch)[:, answer_ids] for batch in batches]
            return torch.cat(logits).float().cpu()

    def _tokenize_texts(self, texts: Sequence[str]) -> list[list[int]]:
        return self._vlm.processor.tokenizer(list(texts), add_special_tokens=False).input_ids

    def _encode_prefix(self, image: Image) -> ImagePrefix:
        model, processor, _ = self._vlm
        inputs = processor(text=self._prefix_text, images=[image], return_tensors="pt")
        output = model(**inputs.to(model.device, model.dtype), use_cache=True, logits_to_keep=1)
        # With multimodal rotary embeddings, an image has fewer positions than tokens.
        next_position = inputs.input_ids.shape[1] + int(getattr(model.base_model, "rope_deltas", 0))
        return ImagePrefix(output.cache, next_position)

    def _continue_prefix(self, prefix: ImagePrefix, sequences: Sequence[list[int]]) -> Tensor:
        """Return the logits after each of `sequences`, with shape (len(sequences), vocabulary)."""
        model = self._vlm.model
        # Attention is causal, so padding on the right needs no mask.
        token_ids = pad_sequence([*map(torch.tensor, sequences)], batch_first=True)
        positions = prefix.next_position + torch.arange(token_ids.shape[1]).expand_as(token_ids)
        attention_cache = deepcopy(prefix.attention_cache)
        attention_cache.reorder_cache(torch.zeros(len(sequences), dtype=torch.long))
        last_indices = torch.tensor([len(sequence) - 1 for sequence in sequences])
        logits: Tensor = model(
            input_ids=token_ids.to(model.device),
            position_ids=positions.to(model.device),
            cache=attention_cache,
            logits_to_keep=last_indices.to(model.device),
        ).logits
        return logits.diagonal().T
