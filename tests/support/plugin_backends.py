"""Backends with no required constructor arguments, which tests select by import path."""

import json

from langchain_core.language_models import SimpleChatModel

from redraft.tools.meter import pay
from redraft.tools.patchmatch import PatchMatchEditor
from redraft.tools.roles import Capabilities
from tests.support.fake_backends import (
    FixedJudge,
    FixedScorer,
    FixedTextReader,
    ShapeDetector,
    ShapeSegmenter,
)
from tests.support.synthetic_images import draw_apples

REWRITE = {"feedback": "One is missing.", "prompt": "a pair of red balls"}


class AppleGenerator:
    def generate(self, drawing):
        return draw_apples(3).resize(drawing.size or (256, 256))


class PaidGenerator(AppleGenerator):
    capabilities = Capabilities(paid=True, min_side=256, max_side=512)

    def generate(self, drawing):
        pay()
        return super().generate(drawing)


class RemoteDetector(ShapeDetector):
    capabilities = Capabilities(remote=True)


class RewritingChatModel(SimpleChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def _call(self, *arguments, **options):
        return json.dumps(REWRITE)


PLUGIN_CLASSES = {
    "generator": AppleGenerator,
    "editor": PatchMatchEditor,
    "detector": ShapeDetector,
    "segmenter": ShapeSegmenter,
    "scorer": FixedScorer,
    "ocr": FixedTextReader,
    "judge": FixedJudge,
    "chat": RewritingChatModel,
}
IMPORT_PATHS = {role: f"{__name__}:{cls.__name__}" for role, cls in PLUGIN_CLASSES.items()}
