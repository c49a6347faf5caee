import numpy as np
import pytest

from redraft.scene.box import Box
from redraft.settings import Settings
from redraft.tools.meter import UsageTracker, pay, track_usage
from redraft.tools.registry import create_backends
from redraft.tools.response_cache import ResponseCache
from redraft.tools.roles import (
    Capabilities,
    Detection,
    Drawing,
    Editor,
    EditRequest,
    InstructionEditor,
    Patch,
    Question,
    TextLine,
)
from tests.support.synthetic_images import compute_foreground_mask, draw_apples

IMAGE, BOX = draw_apples(1), Box.of(18.5, 48, 62, 92)
MASK, DETECTIONS = compute_foreground_mask(IMAGE), [Detection("apple", BOX, 0.9)]


def create_paid_backend(output, calls):
    def call(self, *arguments):
        pay()
        calls.append(arguments)
        return output

    methods = ["generate", "blend", "detect", "refine_detections", "segment", "ask", "count"]
    methods += ["edit_image", "score_texts", "read_text"]
    attributes = dict.fromkeys([*methods, "unknown_method"], call)
    return type("PaidBackend", (), attributes | {"capabilities": Capabilities(paid=True)})()


@pytest.mark.parametrize(
    ("role", "method", "arguments", "output"),
    [
        ("generator", "generate", [Drawing("an apple", 0)], IMAGE),
        ("editor", "blend", [Patch(IMAGE, MASK, "an apple", 0)], IMAGE),
        ("editor", "edit_image", [EditRequest(IMAGE, "add a pear", 0)], IMAGE.resize((80, 64))),
        ("scorer", "score_texts", [[IMAGE], ["an apple", "a dog"]], [[1.5, -9.0]]),
        ("ocr", "read_text", [IMAGE], [TextLine("STOP", BOX, 0.9)]),
        ("detector", "detect", [IMAGE, ["apple"]], DETECTIONS),
        ("detector", "refine_detections", [IMAGE, DETECTIONS, ["apple"]], DETECTIONS),
        ("segmenter", "segment", [IMAGE, [BOX]], [MASK]),
        ("judge", "ask", [IMAGE, [Question("an apple", BOX)]], [0.9]),
        ("judge", "count", [IMAGE, "apple"], [0.1, 0.9]),
    ],
)
def test_cached_backend_replays_a_paid_response(tmp_path, role, method, arguments, output):
    calls = []
    settings = Settings(**{role: create_paid_backend(output, calls)})
    for _ in range(2):
        backend = create_backends(settings, ResponseCache(tmp_path, 0)).create_backend(role)
        with track_usage(UsageTracker(1, None, print)) as tracker:
            response = getattr(backend, method)(*arguments)
        assert tracker.cost.paid_calls == 1
        assert (
            response == output if role in ("detector", "ocr") else np.array_equal(response, output)
        )
    assert len(calls) == 1
    assert not hasattr(backend, "unknown_method")


@pytest.mark.parametrize("methods", [["blend"], ["edit_image"], ["blend", "edit_image"]])
def test_cached_editor_implements_only_the_protocols_of_its_backend(tmp_path, methods):
    attributes = dict.fromkeys(methods, print) | {"capabilities": Capabilities(paid=True)}
    settings = Settings(editor=type("PaidEditor", (), attributes)())
    editor = create_backends(settings, ResponseCache(tmp_path, 0)).get_editor(is_user_image=True)
    assert isinstance(editor, Editor) == ("blend" in methods)
    assert isinstance(editor, InstructionEditor) == ("edit_image" in methods)
