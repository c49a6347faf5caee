"""Attributes other than color, which the judge verifies on a crop of each object."""

from dataclasses import replace

from redraft.scene.checks import MIN_DISPLAY_SCORE
from redraft.scene.colors import has_rgb
from redraft.scene.inflection import add_article
from redraft.scene.layout import SceneObject
from redraft.tools.roles import Question
from redraft.tools.verification.object_detection import list_required_attributes
from redraft.tools.verification.protocol import Answers, Questions, VerificationContext, Verifier


class JudgeAttributeVerifier(Verifier):
    name = "judge_attributes"

    def create_questions(self, context: VerificationContext) -> Questions:
        objects = context.layout.things
        return {
            _format_key(scene_object, name): Question(
                add_article(f"{name} {noun}"), scene_object.box
            )
            for noun in dict.fromkeys(each.noun for each in objects)
            for scene_object in sorted(objects, key=lambda each: -each.score)
            if scene_object.noun == noun and scene_object.score >= MIN_DISPLAY_SCORE
            for name in list_required_attributes(context.spec, noun)
            if not has_rgb(name)
        }

    def apply_answers(self, context: VerificationContext, answers: Answers) -> VerificationContext:
        layout, verified_attributes = context.layout, set(context.verified_attributes)
        for scene_object in context.layout.things:
            attributes = dict(scene_object.attributes)
            for name in list_required_attributes(context.spec, scene_object.noun):
                answer = answers.get(_format_key(scene_object, name))
                if answer and not answer.is_abstention:
                    attributes[name] = round(answer.fuse_with_score(attributes[name]), 3)
                    verified_attributes.add((scene_object.id, name))
            layout = layout.upsert_object(scene_object.replace_fields(attributes=attributes))
        return replace(context, layout=layout, verified_attributes=frozenset(verified_attributes))


def _format_key(scene_object: SceneObject, attribute_name: str) -> str:
    return f"{scene_object.id}.{attribute_name}"
