"""One small, real request for each role. It shows that a backend runs, not its quality."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from redraft.scene.box import Box
from redraft.scene.inflection import add_article
from redraft.scene.prompt_rewriting import GenerationPrompt
from redraft.scene.spec import Spec
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.rewriter import rewrite_with_chat
from redraft.tools.roles import (
    Detector,
    Drawing,
    Editor,
    EditRequest,
    Generator,
    InstructionEditor,
    Judge,
    Patch,
    Question,
    Scorer,
    Segmenter,
    TextReader,
    get_capabilities,
)
from redraft.tools.validation import (
    validate_image,
    validate_inpainted_image,
    validate_instruction_edit,
)

SAMPLE_SIDE = 256
BALL_BOX = Box.of(80, 80, 176, 176)


def _create_sample_image() -> Image.Image:
    image = Image.new("RGB", (SAMPLE_SIDE, SAMPLE_SIDE), "white")
    ImageDraw.Draw(image).ellipse(BALL_BOX.pixel_xyxy, "red")
    return image


def _test_generator(generator: Generator) -> str:
    capabilities = get_capabilities(generator)
    prompt = add_article((capabilities.nouns or ["ball"])[0])
    side = max(SAMPLE_SIDE, capabilities.min_side or 0)
    side = min(side, capabilities.max_side or side)
    output = generator.generate(Drawing(prompt, seed=0, size=(side, side), steps=4))
    image = validate_image(output, "generator")
    return f"Generated {prompt} at {image.width}x{image.height}."


def _test_editor(editor: Editor | InstructionEditor) -> str:
    image = _create_sample_image()
    if isinstance(editor, InstructionEditor) and not (
        isinstance(editor, Editor) and get_capabilities(editor).prefers_masks
    ):
        request = EditRequest(image, "Make the red ball blue.", seed=0)
        edited = validate_instruction_edit(editor.edit_image(request), request)
        return f"Returned a {edited.width}x{edited.height} image for {request.instruction!r}"
    inpaint_mask = np.asarray(image)[..., 1] == 0
    patch = Patch(image, inpaint_mask, "an empty background", seed=0)
    inpainted = validate_inpainted_image(editor.blend(patch), patch)
    changed_mask = (np.asarray(inpainted) != np.asarray(image)).any(axis=-1)
    return f"Changed {changed_mask[inpaint_mask].mean():.0%} of the masked pixels."


def _test_detector(detector: Detector) -> str:
    detections = detector.detect(_create_sample_image(), ["ball"])
    scores = [detection.score for detection in detections if detection.noun == "ball"]
    return f"Scored a red disc as a ball at {max(scores, default=0):.0%}."


def _test_segmenter(segmenter: Segmenter) -> str:
    [mask] = segmenter.segment(_create_sample_image(), [BALL_BOX])
    return f"Segmented a disc as {mask.sum() / BALL_BOX.area:.0%} of its box; an exact mask is 79%."


def _test_scorer(scorer: Scorer) -> str:
    texts = ["a red circle", "a dog"]
    [[true_logit, false_logit]] = scorer.score_texts([_create_sample_image()], texts)
    return f"Gave a true caption the logit {true_logit:.1f} and a false one {false_logit:.1f}."


def _test_ocr(reader: TextReader) -> str:
    image = Image.new("RGB", (SAMPLE_SIDE, SAMPLE_SIDE), "white")
    ImageDraw.Draw(image).text((40, 96), "OPEN", "black", font_size=64)
    transcript = " ".join(line.text for line in reader.read_text(image))
    return f"Read the word OPEN as {transcript!r:.80}."


def _test_judge(judge: Judge) -> str:
    questions = [Question("a red circle"), Question("a dog")]
    true_score, false_score = judge.ask(_create_sample_image(), questions)
    return f"Scored a true claim at {true_score:.0%} and a false one at {false_score:.0%}."


def _test_chat(chat: ChatClient) -> str:
    prompt = "two red balls"
    rewrite = rewrite_with_chat(
        chat,
        Spec(prompt=prompt),
        _create_sample_image(),
        [GenerationPrompt(prompt=prompt)],
        None,
        bool,
    )
    return f"Its feedback on one ball for {prompt!r}: {rewrite.feedback[:120]!r}"


SMOKE_TESTS: dict[str, Callable[[Any], str]] = {
    "generator": _test_generator,
    "editor": _test_editor,
    "detector": _test_detector,
    "segmenter": _test_segmenter,
    "scorer": _test_scorer,
    "ocr": _test_ocr,
    "judge": _test_judge,
    "chat": _test_chat,
}
