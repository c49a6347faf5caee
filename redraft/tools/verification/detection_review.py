"""The judge's review of detections, before an edit relies on them."""

from collections import Counter

from PIL.Image import Image

from redraft.errors import CannotEditError
from redraft.scene.categories import ANIMATE_CLASSES, GARMENT_CLASSES
from redraft.scene.commands import EditCommand
from redraft.scene.descriptions import format_count
from redraft.scene.findings import PRIOR_PROBABILITY
from redraft.scene.inflection import add_article, pluralize
from redraft.scene.layout import DETECTION_THRESHOLD, MAX_FUSED_SCORE, Layout
from redraft.scene.operations import Operation
from redraft.scene.selection import MIN_CANDIDATE_SCORE
from redraft.tools.roles import CountingJudge, Detection, Judge, Question
from redraft.tools.verification.judge_answers import JudgeAnswer, ask_judge

CONFIRMATION_THRESHOLD = 0.4
HIGH_CONFIDENCE_THRESHOLD = 0.9
REJECTION_THRESHOLD = 0.15
PROMOTION_THRESHOLD = 0.6
MIN_PROMOTABLE_SCORE = 0.1
MIN_WORN_RATIO = 0.8  # Of a garment's box, inside a person's.
MIN_RELABEL_MARGIN = 0.65
CONTEXT_CROP_SCALE = 2
MAX_COMPARED_DETECTIONS = 3
MAX_RESCORED_DETECTIONS = 8


def confirm_detections(
    judge: Judge, image: Image, detections: list[Detection]
) -> list[JudgeAnswer]:
    """Ask `judge` whether each detection shows its noun.

    A high-confidence detection that the judge rejects is queried again on a wider crop, since a
    tight crop can lack context: that of a ladybug is only a red dome.
    """

    def query_crops(subset: list[Detection], scale: float) -> dict[Detection, JudgeAnswer]:
        questions = [
            Question(add_article(noun), box.scale_about_center(scale)) for noun, box, _ in subset
        ]
        return dict(zip(subset, ask_judge(judge, image, questions), strict=True))

    answers = query_crops(detections, 1)
    disputed = [
        detection
        for detection in detections
        if detection.score >= HIGH_CONFIDENCE_THRESHOLD
        and answers[detection].probability < CONFIRMATION_THRESHOLD
    ]
    for detection, answer in query_crops(disputed, CONTEXT_CROP_SCALE).items():
        answers[detection] = max(answers[detection], answer)
    return [answers[detection] for detection in detections]


def confirm_additions(
    judge: Judge | None, image: Image, layout: Layout, operations: list[Operation]
) -> None:
    """Raise `CannotEditError` if an object that `operations` add may be present but undetected."""
    for noun in dict.fromkeys(op.scene_object.noun for op in operations if op.kind == "add"):
        if judge is None:
            raise CannotEditError(
                f"Adding {add_article(noun)} to your image needs a judge's confirmation, but "
                "judge=none. Set `judge`."
            )
        detected_count = sum(scene_object.noun == noun for scene_object in layout.likely)
        if not _is_count_complete(judge, image, noun, detected_count):
            raise CannotEditError(
                f"The detector found {format_count(detected_count, noun)}, but the judge does not "
                "confirm that there are no more, so nothing was added. To add one regardless, "
                "use `edit`."
            )


def confirm_excess(
    judge: Judge | None, image: Image, layout: Layout, operations: list[Operation]
) -> None:
    """Raise `CannotEditError` unless `judge` sees more objects than `operations` would leave.

    An uncalibrated detector may box one object twice, and a judge confirms each of those boxes.
    """
    deletions = Counter(op.scene_object.noun for op in operations if op.kind == "delete")
    for noun, deleted_count in deletions.items():
        detected_count = sum(scene_object.noun == noun for scene_object in layout.likely)
        remaining_count = max(detected_count - deleted_count, 0)
        if judge is None or _is_count_complete(judge, image, noun, remaining_count):
            raise CannotEditError(
                f"The detector found {format_count(detected_count, noun)}, but it has no fitted "
                "calibration and the judge does not confirm an excess, so nothing was erased. To "
                "erase one regardless, use `edit`."
            )


def _is_count_complete(judge: Judge, image: Image, noun: str, count: int) -> bool:
    likelihoods = judge.count(image, noun) if isinstance(judge, CountingJudge) else None
    # The last likelihood covers all higher counts.
    if likelihoods and count < len(likelihoods) - 1:
        return max(likelihoods[: count + 1]) > max(likelihoods[count + 1 :])
    claims = [f"no {pluralize(noun)}", add_article(noun)]
    if count:
        claims = [
            f"exactly {format_count(count, noun)}",
            f"at least {format_count(count + 1, noun)}",
        ]
    # Comparing the two answers cancels a judge's bias toward yes.
    exact, more = (answer.probability for answer in ask_judge(judge, image, map(Question, claims)))
    return more < PRIOR_PROBABILITY or (exact >= more and exact > PRIOR_PROBABILITY)


def review_referenced_objects(
    judge: Judge | None, image: Image, commands: list[EditCommand], detections: list[Detection]
) -> list[Detection]:
    """Correct `detections` of the nouns in `commands` for which there are none or several.

    "The cat" implies that the image has exactly one.
    """
    references = [
        part for c in commands for part in c.selectors if part.noun and part is not c.source
    ]
    nouns = list(dict.fromkeys(str(reference.noun) for reference in references))
    for noun in nouns:
        if noun.split()[-1] in GARMENT_CLASSES and not _filter_confident(detections, {noun}):
            detections = _promote_worn_garments(detections, noun)
    if judge is None:
        return detections
    for noun in nouns:
        if not _filter_confident(detections, {noun}):
            detections = _promote_best_detection(judge, image, detections, noun)
        if noun in ANIMATE_CLASSES and not _filter_confident(detections, {noun}):
            detections = _relabel_animals(judge, image, detections, noun)
    for noun in nouns:
        first, *others = [reference for reference in references if reference.noun == noun]
        is_unique = first.pick == "only" and not (first.id or first.has_location)
        if is_unique and all(other == first for other in others):
            detections = _merge_nested_detections(detections, noun)
            detections = _remove_false_positives(judge, image, detections, noun)
        detections = _rescore_candidates(judge, image, detections, noun)
    return detections


def _merge_nested_detections(detections: list[Detection], noun: str) -> list[Detection]:
    """If the confident detections of `noun` outline one object, keep only the tightest box."""
    confident = sorted(_filter_confident(detections, {noun}), key=lambda each: each.box.area)
    if len(confident) < 2 or not all(
        confident[0].box.is_nested_with(each.box) for each in confident
    ):
        return detections
    merged = confident[0]._replace(score=max(each.score for each in confident))
    return [merged, *(each for each in detections if each not in confident)]


def _filter_confident(detections: list[Detection], nouns: set[str]) -> list[Detection]:
    return [each for each in detections if each.noun in nouns and each.score >= DETECTION_THRESHOLD]


def _rescore_candidates(
    judge: Judge, image: Image, detections: list[Detection], noun: str
) -> list[Detection]:
    """Among several detections of `noun`, move each score only away from the threshold."""
    candidates = [d for d in detections if d.noun == noun and d.score >= MIN_CANDIDATE_SCORE]
    if len(candidates) <= 1:
        return detections
    ambiguous = [d for d in candidates if d.score < HIGH_CONFIDENCE_THRESHOLD]
    ambiguous = sorted(ambiguous, key=lambda each: -each.score)[:MAX_RESCORED_DETECTIONS]
    answers = confirm_detections(judge, image, ambiguous)
    scores = {}
    for detection, answer in zip(ambiguous, answers, strict=True):
        select_score = max if detection.score >= DETECTION_THRESHOLD else min
        scores[detection] = select_score(detection.score, answer.fuse_with_score(detection.score))
    return [each._replace(score=scores.get(each, each.score)) for each in detections]


def _promote_worn_garments(detections: list[Detection], noun: str) -> list[Detection]:
    """Give each person's best detection of `noun` that person's score.

    A garment's box is nearly its wearer's, so "person" suppresses its score, and a judge that sees
    the crop answers for the person too.
    """
    garments = [d for d in detections if d.noun == noun and d.score >= MIN_PROMOTABLE_SCORE]
    garments.sort(key=lambda each: -each.score)
    scores = {}
    for person in _filter_confident(detections, {"person"}):
        worn = [d for d in garments if d.box.compute_containment_ratio(person.box) > MIN_WORN_RATIO]
        if worn:
            scores[worn[0]] = person.score
    return [each._replace(score=scores.get(each, each.score)) for each in detections]


def _promote_best_detection(
    judge: Judge, image: Image, detections: list[Detection], noun: str
) -> list[Detection]:
    """Accept the best low-score detection of `noun` if `judge` confirms it."""
    candidates = [d for d in detections if d.noun == noun and d.score >= MIN_PROMOTABLE_SCORE]
    if not candidates:
        return detections
    best = max(candidates, key=lambda each: each.score)
    (answer,) = confirm_detections(judge, image, [best])
    if answer.probability < PROMOTION_THRESHOLD:
        return detections
    promoted = best._replace(score=min(answer.probability, MAX_FUSED_SCORE))
    return [promoted if each is best else each for each in detections]


def _relabel_animals(
    judge: Judge, image: Image, detections: list[Detection], noun: str
) -> list[Detection]:
    """Relabel as `noun` the animals that `judge` finds misclassified."""
    animals = _filter_confident(detections, ANIMATE_CLASSES - {"person"})
    for animal in animals[:MAX_COMPARED_DETECTIONS]:
        questions = [Question(add_article(name), animal.box) for name in (animal.noun, noun)]
        as_detected, as_noun = (answer.probability for answer in ask_judge(judge, image, questions))
        if as_noun - as_detected >= MIN_RELABEL_MARGIN:
            relabeled = Detection(noun, animal.box, min(as_noun, MAX_FUSED_SCORE))
            detections = [relabeled if each is animal else each for each in detections]
    return detections


def _remove_false_positives(
    judge: Judge, image: Image, detections: list[Detection], noun: str
) -> list[Detection]:
    """Keep one detection of `noun` if `judge` clearly confirms it and rejects all the others."""
    candidates = _filter_confident(detections, {noun})
    if not 1 < len(candidates) <= MAX_COMPARED_DETECTIONS:
        return detections
    probabilities = [answer.probability for answer in confirm_detections(judge, image, candidates)]
    rejected = [
        candidate
        for candidate, probability in zip(candidates, probabilities, strict=True)
        if probability < REJECTION_THRESHOLD
    ]
    if max(probabilities) < HIGH_CONFIDENCE_THRESHOLD or len(rejected) != len(candidates) - 1:
        return detections
    return [detection for detection in detections if detection not in rejected]
