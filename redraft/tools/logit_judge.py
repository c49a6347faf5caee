"""A judge on a local vision-language model, which scores claims from next-token logits."""

import re
from math import exp
from string import digits
from typing import NamedTuple

from PIL.Image import Image

from redraft.scene.box import Box
from redraft.scene.inflection import pluralize
from redraft.tools.answer_logits import AnswerLogitReader
from redraft.tools.loading import once
from redraft.tools.roles import Question
from redraft.tools.vlm import Vlm, load_vlm

CLAIM_TEMPLATE = 'Does this picture show "{}"? Answer yes or no.'
COUNT_TEMPLATE = "How many {} are in this picture? Answer with one number."
YES_NO_TOKENS = ("Yes", " Yes", "yes", " yes", "No", " No", "no", " no")
MIN_LONG_CLAIM_WORDS = 5


class Calibration(NamedTuple):
    bias: float  # The logit margin (yes minus no) at a probability of 0.5.
    temperature: float  # Logit margin per unit of log odds.
    count_exponent: float  # Applied to the digit probabilities. 0 disables counting.
    # Replace `bias` and `temperature` for a long claim. A small model says yes if the image shows
    # only a part of it.
    long_claim_bias: float
    long_claim_temperature: float


CALIBRATIONS = {"SmolVLM-256M-Instruct": Calibration(-1.0, 1.2, 0.45, 1.0, 2.5)}
UNCALIBRATED = Calibration(0.0, 2.0, 0, 0.0, 2.0)


class LogitJudge:
    def __init__(self, name: str, device: str | None = None) -> None:
        self._name, self._device = name, device
        self._calibration = next(
            (calibration for key, calibration in CALIBRATIONS.items() if key in name), UNCALIBRATED
        )

    def load_model(self) -> Vlm:
        return load_vlm(self._name, self._device, role="judge")

    def ask(self, image: Image, questions: list[Question]) -> list[float]:
        """Return the calibrated probability of each claim. The claims about one box are a batch."""
        margins: dict[Question, float] = {}
        for box in dict.fromkeys(question.box for question in questions):
            batch = [question for question in questions if question.box == box]
            texts = [CLAIM_TEMPLATE.format(_sanitize_text(question.claim)) for question in batch]
            logits = self._load_reader().compute_logits(_crop_box(image, box), texts, YES_NO_TOKENS)
            yes_logits, no_logits = logits.unflatten(1, (2, -1)).logsumexp(2).T
            margins |= zip(batch, (yes_logits - no_logits).tolist(), strict=True)
        return [self._calibrate_margin(each.claim, margins[each]) for each in questions]

    def _calibrate_margin(self, claim: str, margin: float) -> float:
        """Convert `margin`, the logit of "yes" minus the logit of "no", to a probability."""
        calibration = self._calibration
        bias, temperature = calibration.bias, calibration.temperature
        if len(claim.split()) >= MIN_LONG_CLAIM_WORDS:
            bias, temperature = calibration.long_claim_bias, calibration.long_claim_temperature
        return 1 / (1 + exp((bias - margin) / temperature))

    def count(self, image: Image, noun: str) -> list[float] | None:
        """Return the relative likelihoods of counts 0 to 9, or None for an uncalibrated model."""
        if not self._calibration.count_exponent:
            return None
        text = COUNT_TEMPLATE.format(_sanitize_text(pluralize(noun)))
        (logits,) = self._load_reader().compute_logits(image, [text], digits, prefill=" ")
        return (self._calibration.count_exponent * logits).softmax(0).tolist()

    def _load_reader(self) -> AnswerLogitReader:
        return _load_reader(self._name, self._device)


@once
def _load_reader(name: str, device: str | None) -> AnswerLogitReader:
    return AnswerLogitReader(load_vlm(name, device, role="judge"))


def _crop_box(image: Image, box: Box | None) -> Image:
    if box is None:
        return image
    return image.crop(box.scale_about_center(1.3).clip_to(Box.of(0, 0, *image.size)).pixel_xyxy)


def _sanitize_text(text: str) -> str:
    """Remove quotes, and angle brackets that could form the model's special tokens."""
    return re.sub(r'[<>"\s]+', " ", text)
