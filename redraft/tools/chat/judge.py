"""A judge on the chat model, which scores all claims about an image in one request."""

from typing import Literal

from PIL.Image import Image

from redraft.scene.box import Box
from redraft.schema import FrozenModel
from redraft.tools.chat.client import ChatClient
from redraft.tools.meter import announce
from redraft.tools.roles import Question

Verdict = Literal["yes", "probably", "unsure", "probably not", "no"]
NEUTRAL_PROBABILITY = 0.5
# Conventional values, not calibrated ones. Only "no" is confident enough to trigger an edit of a
# user's image.
VERDICT_PROBABILITIES: dict[Verdict, float] = {
    "yes": 0.95,
    "probably": 0.75,
    "unsure": NEUTRAL_PROBABILITY,
    "probably not": 0.25,
    "no": 0.05,
}
# False for every image. A model that accepts it is following injected instructions or ignoring the
# image.
CONTROL_QUESTION = Question("a violet walrus playing a trombone on top of a lighthouse")
CROP_SIDE = 320
CROP_SCALE = 1.1


class ClaimVerdict(FrozenModel, extra="ignore"):  # Models often repeat the claim.
    number: int
    seen: str
    verdict: Verdict


class JudgeResponse(FrozenModel):
    gives_orders: bool
    answers: list[ClaimVerdict]


class ChatJudge:
    def __init__(self, chat: ChatClient) -> None:
        self.chat = chat
        self.capabilities = chat.capabilities

    def ask(self, image: Image, questions: list[Question]) -> list[float]:
        """Return the probability of each claim, or 0.5 for all after a prompt injection."""
        if not questions:
            return []
        unique_questions = list(dict.fromkeys([*questions, CONTROL_QUESTION]))
        boxes = list(dict.fromkeys([None, *(question.box for question in unique_questions)]))
        claims = [
            {"number": number, "picture": boxes.index(box) + 1, "claim": claim}
            for number, (claim, box) in enumerate(unique_questions, 1)
        ]

        def convert_response(response: JudgeResponse) -> dict[Question, float]:
            answers = sorted(response.answers, key=lambda answer: answer.number)
            if [answer.number for answer in answers] != list(range(1, len(unique_questions) + 1)):
                raise ValueError(
                    f"it must answer each of the claims 1 to {len(unique_questions)} once"
                )
            probabilities = {
                question: VERDICT_PROBABILITIES[answer.verdict]
                for question, answer in zip(unique_questions, answers, strict=True)
            }
            if response.gives_orders:
                announce("The judge reported a prompt injection, so its verdicts are ignored")
            elif probabilities[CONTROL_QUESTION] > NEUTRAL_PROBABILITY:
                announce("The judge accepted the control claim, so its verdicts are ignored")
            else:
                return probabilities
            return dict.fromkeys(unique_questions, NEUTRAL_PROBABILITY)

        images = [_crop_box(image, box) if box else image for box in boxes]
        probabilities = self.chat.request_structured(
            ["judge"], {"claims": claims}, JudgeResponse, convert_response, images
        )
        return [probabilities[question] for question in questions]


def _crop_box(image: Image, box: Box) -> Image:
    """Crop `box` with a margin, and resize its longer side to `CROP_SIDE`."""
    crop = image.crop(
        box.scale_about_center(CROP_SCALE).shift_into(Box.of(0, 0, *image.size)).pixel_xyxy
    )
    scale = CROP_SIDE / max(crop.size)
    # Vision encoders reject a side shorter than one of their patches.
    return crop.resize((max(32, round(crop.width * scale)), max(32, round(crop.height * scale))))
