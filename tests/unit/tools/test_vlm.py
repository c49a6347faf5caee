"""Qwen3.5's real classes with tiny random weights, as the judge and as the chat model."""

import json

import pytest
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from redraft.interfaces.smoke_tests import SMOKE_TESTS
from redraft.tools.answer_logits import BATCH_SIZE, AnswerLogitReader
from redraft.tools.chat.client import ChatClient
from redraft.tools.devices import select_device
from redraft.tools.logit_judge import LogitJudge
from redraft.tools.residency import evict_models
from redraft.tools.roles import Question
from redraft.tools.vlm import load_vlm
from tests.support import tiny_pipelines as tiny
from tests.support.synthetic_images import draw_apples

CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% for part in message.content %}{% if part.type == 'image' %}"
    "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}{% endfor %}"
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    processor = tiny.create_qwen_processor(
        transformers.Qwen3VLProcessor, 16, sorted(ByteLevel.alphabet()), chat_template=CHAT_TEMPLATE
    )
    text_config = tiny.create_text_config() | {
        "vocab_size": len(processor.tokenizer),
        "eos_token_id": 0,  # As in the published models: end-of-text, and not the end of a turn.
        "layer_types": ["linear_attention", "full_attention"],
        "num_key_value_heads": 1,
        "head_dim": 32,
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 1,
        "rope_parameters": {"rope_type": "default", "mrope_section": [2, 1, 1]},
    }
    vision_config = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2}
    config = transformers.Qwen3_5Config(
        text_config=text_config,
        vision_config=vision_config | {"out_hidden_size": tiny.WIDTH},
        **tiny.get_vision_token_ids(processor),
    )
    torch.manual_seed(0)
    directory = tmp_path_factory.mktemp("qwen")
    transformers.Qwen3_5ForConditionalGeneration(config).save_pretrained(directory)
    (directory / "generation_config.json").unlink()
    processor.save_pretrained(directory)
    return str(directory)


def test_ask_returns_the_same_probabilities_after_eviction(model_directory):
    judge, questions = LogitJudge(model_directory), [Question("an apple"), Question("a dog")]
    probabilities = judge.ask(draw_apples(1), questions)
    assert all(0 < probability < 1 for probability in probabilities)
    assert probabilities != judge.ask(draw_apples(3), questions)
    with evict_models(select_device(), lambda: False):
        assert judge.load_model().model.device.type == "cpu"
    assert judge.load_model().model.device.type == select_device().type
    assert judge.ask(draw_apples(1), questions) == pytest.approx(probabilities, abs=1e-3)


def test_request_structured_stops_at_the_end_of_the_turn(model_directory):
    model, processor, _ = load_vlm(model_directory, None, role="chat")
    reply = json.dumps({"feedback": "Add one.", "prompt": "two red balls."})
    continuation = reply.removeprefix('{"feedback": "') + "<|im_end|><|im_start|>user"
    token_ids = processor.tokenizer(continuation).input_ids

    def force_next_token(_, args, logits):
        logits[..., token_ids.pop(0)] = 1e4

    with model.lm_head.register_forward_hook(force_next_token):
        assert "Add one." in SMOKE_TESTS["chat"](ChatClient(model_directory, 30))
    assert processor.decode(token_ids) == "<|im_start|>user"


def test_compute_logits_equals_one_full_forward_pass_per_question(model_directory):
    vlm = load_vlm(model_directory, None, role="judge")
    model, processor, _ = vlm
    reader, answers = AnswerLogitReader(vlm), ["a", "b", "c"]
    questions = ["Is it" + " very" * count + " red?" for count in range(BATCH_SIZE + 2)]
    square, wide = draw_apples(1), draw_apples(3).resize((384, 128))
    # The third image's prefix is cached, and the model has since seen another image size.
    for image in (square, wide, square):
        logits = reader.compute_logits(image, questions, answers, prefill=" ")
        for question, row in list(zip(questions, logits, strict=True))[::3]:
            content = [{"type": "image"}, {"type": "text", "text": question}]
            prompt = processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            inputs = processor(text=prompt + " ", images=[image], return_tensors="pt")
            with torch.inference_mode():
                expected = model(**inputs.to(model.device, model.dtype)).logits[0, -1]
            expected = expected[processor.tokenizer.convert_tokens_to_ids(answers)]
            tolerance = 1e-6 if model.dtype == torch.float32 else 1e-2
            assert row.tolist() == pytest.approx(expected.tolist(), abs=tolerance)
