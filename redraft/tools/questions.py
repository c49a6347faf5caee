"""Answers a question about an image with the verifiers, or else with the chat model."""

from contextlib import suppress
from typing import NamedTuple

from PIL.Image import Image

from redraft.errors import CannotEditError
from redraft.imaging.color_classification import COLOR_NAMES, classify_object_colors
from redraft.scene.checks import score_matches
from redraft.scene.command_resolution import create_detection_spec, needs_all_objects
from redraft.scene.commands import UnparsedInstructionError
from redraft.scene.descriptions import format_count
from redraft.scene.findings import UNMET_THRESHOLD, Finding, aggregate_status
from redraft.scene.grammar import parse_instruction, parse_prompt
from redraft.scene.layout import DETECTION_THRESHOLD, Layout, SceneObject
from redraft.scene.questions import ParsedQuestion, parse_question
from redraft.scene.spec import ObjectRequirement, Spec
from redraft.scene.target_selection import TargetSelector
from redraft.schema import FrozenModel
from redraft.tools.parsing import build_spec
from redraft.tools.registry import BackendSet
from redraft.tools.verification.object_detection import detect_layout
from redraft.tools.verification.pipeline import run_verifiers
from redraft.tools.verification.protocol import VerificationContext

MAX_LISTED_OBJECTS = 12
MAX_ANSWER_LENGTH = 600
UNSUPPORTED_QUESTION = (
    "I cannot answer that without a `chat` model. I can list the objects, count them, give their "
    'color or location, and answer "is there ...?".'
)


class Answer(NamedTuple):
    text: str
    layout: Layout | None = None  # The detections that `text` refers to by id.


class _ChatAnswer(FrozenModel):
    answer: str


def answer_question(
    image: Image, question: str, backends: BackendSet, known_layout: Layout | None = None
) -> Answer:
    """Answer `question` about the RGB `image`. Objects keep their ids from `known_layout`."""
    parsed = parse_question(question)
    if parsed.kind == "objects":
        layout = detect_objects(image, backends, [], known_layout)
        if not layout.things:
            return Answer("I found none of the common objects. Ask for one by name.", layout)
        return Answer(f"I found {_list_labels(layout.things)}.", layout)
    if parsed.kind == "claim":
        spec = build_spec(parsed.subject, backends)
        layout, findings = _verify_spec(image, spec, backends, known_layout)
        return Answer(_describe_verdict(findings), layout)
    if parsed.kind == "count":
        spec = parse_prompt(parsed.subject)
        # A count of boxes would ignore any words beyond one noun phrase.
        if len(spec.objects) == 1 and not (spec.open or spec.unchecked):
            return _count_objects(image, spec, backends, known_layout)
    elif parsed.kind != "open":
        with suppress(UnparsedInstructionError):
            return _describe_selection(image, parsed, backends, known_layout)
    if backends.chat is None:
        return Answer(UNSUPPORTED_QUESTION)
    return backends.chat.request_structured(
        ["answer_question"],
        {"question": question},
        _ChatAnswer,
        lambda response: Answer(response.answer[:MAX_ANSWER_LENGTH]),
        [image],
    )


def detect_objects(
    image: Image, backends: BackendSet, nouns: list[str], known_layout: Layout | None = None
) -> Layout:
    """Detect `nouns`, those of `known_layout` and the detector's own classes, with their colors."""
    known_nouns = [each.noun for each in known_layout.likely] if known_layout else []
    requirements = [ObjectRequirement(noun=noun, at_least=0) for noun in [*nouns, *known_nouns]]
    spec = Spec(prompt="", objects=requirements)
    layout = detect_layout(backends.detector, image, spec, known_layout, include_all_nouns=True)
    return layout.replace_fields(things=[_add_color(each, image) for each in layout.likely])


def _verify_spec(
    image: Image, spec: Spec, backends: BackendSet, known_layout: Layout | None
) -> tuple[Layout, list[Finding]]:
    return run_verifiers(
        VerificationContext(
            image=image,
            layout=detect_layout(backends.detector, image, spec, known_layout),
            spec=spec,
            backends=backends,
            judge=backends.judge,
            scorer=backends.scorer,
            is_user_image=True,
        )
    )


def _add_color(scene_object: SceneObject, image: Image) -> SceneObject:
    """Return `scene_object` with its most probable basic color as its only attribute."""
    probabilities = classify_object_colors(image, scene_object.box, list(COLOR_NAMES))
    color = max(probabilities, key=probabilities.__getitem__)
    return scene_object.replace_fields(attributes={color: probabilities[color]})


def _list_labels(objects: list[SceneObject], include_boxes: bool = False) -> str:
    labels = [f"{each.label} at {each.box}" if include_boxes else each.label for each in objects]
    omitted_count = len(labels) - MAX_LISTED_OBJECTS
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ("; " if include_boxes else ", ").join(labels[:MAX_LISTED_OBJECTS]) + suffix


def _describe_verdict(findings: list[Finding]) -> str:
    status = aggregate_status(findings)
    verdict = {"met": "Yes.", "unmet": "No.", "uncertain": "I cannot tell."}[status]
    evidence = [f.evidence for f in findings if f.status == status and f.kind != "frame"]
    return " ".join([verdict, *list(dict.fromkeys(evidence))[:2]])


def _count_objects(
    image: Image, spec: Spec, backends: BackendSet, known_layout: Layout | None
) -> Answer:
    requirement = spec.objects[0].replace_fields(at_least=1, at_most=None)
    spec = spec.replace_fields(objects=[requirement])
    layout, _ = _verify_spec(image, spec, backends, known_layout)
    scored = score_matches(requirement, layout, strict=False)
    matches = [each for each, probability in scored if probability >= DETECTION_THRESHOLD]
    possible_count = sum(UNMET_THRESHOLD <= p < DETECTION_THRESHOLD for _, p in scored)
    text = f"I found {format_count(len(matches), requirement.noun, requirement.attributes)}"
    text += f" at the {requirement.place}" if requirement.place else ""
    text += f": {_list_labels(matches)}." if matches else "."
    return Answer(f"{text} There may be {possible_count} more." if possible_count else text, layout)


def _describe_selection(
    image: Image, question: ParsedQuestion, backends: BackendSet, known_layout: Layout | None
) -> Answer:
    """Give the colors or boxes of the objects that `question.subject` selects in an instruction."""
    commands = parse_instruction(f"remove {question.subject}")
    spec = create_detection_spec(question.subject, commands)
    layout = detect_layout(
        backends.detector, image, spec, known_layout, needs_all_objects(commands)
    )
    selector = TargetSelector(commands, [], DETECTION_THRESHOLD)
    try:
        objects = [each for step in commands for each in selector.select_step(step, layout)[0]]
    except CannotEditError as error:
        return Answer(str(error), layout)
    if question.kind == "location":
        return Answer(f"I found {_list_labels(objects, include_boxes=True)}.", layout)
    text = f"I found {_list_labels([_add_color(each, image) for each in objects])}."
    if color := question.expected_color:
        probability = min(classify_object_colors(image, o.box, [color])[color] for o in objects)
        return Answer(
            _describe_verdict([Finding.from_probability(color, "attribute", probability, text)]),
            layout,
        )
    return Answer(text, layout)
