"""Plans of which only some operations are certain or feasible, through the real graph."""

import pytest
from PIL import Image

import redraft
from redraft.errors import CannotEditError
from redraft.tools.editing import compositor
from tests.support.fake_backends import ShapeDetector
from tests.support.synthetic_images import draw_apples


class MiddleDoubtingJudge:
    def ask(self, image, questions):
        return [0.3 if each.box and 100 < each.box.x < 150 else 0.95 for each in questions]


def find_apple_columns(result):
    return [round(each.box.x) for each in ShapeDetector().detect(Image.open(result.image), [])]


@pytest.mark.parametrize(
    ("run", "text"), [(redraft.fix, "no apples"), (redraft.edit, "remove the apples")]
)
def test_run_deletes_confirmed_objects_when_judge_doubts_another(fake_settings, run, text):
    result = run(draw_apples(3), text, **fake_settings | {"judge": MiddleDoubtingJudge()})
    assert result.status != "met" and find_apple_columns(result) == [124]
    assert len(result.rounds) == 1 and "does not confirm" in result.notes[0]


def test_fix_deletes_other_objects_when_editor_declines_one(fake_settings, monkeypatch):
    remove_objects = compositor.remove_objects

    def decline_leftmost(session, objects, covered):
        if any(each.box.x < 50 for each in objects):
            raise CannotEditError("Declined.")
        remove_objects(session, objects, covered)

    monkeypatch.setattr(compositor, "remove_objects", decline_leftmost)
    result = redraft.fix(draw_apples(3), "no apples", **fake_settings)
    assert (result.status, result.notes) == ("unmet", ["Declined."])
    assert find_apple_columns(result) == [40]
