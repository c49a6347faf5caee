"""Runs the detector and converts its detections to a layout with ids and colors."""

from collections.abc import Callable, Collection, Sequence

from PIL.Image import Image

from redraft.imaging.color_classification import classify_object_colors
from redraft.scene.categories import ANIMATE_CLASSES
from redraft.scene.checks import check_layout
from redraft.scene.colors import has_rgb
from redraft.scene.findings import PRIOR_PROBABILITY
from redraft.scene.layout import DETECTION_THRESHOLD, Layout, SceneObject
from redraft.scene.spec import Spec
from redraft.scene.tracking import assign_ids
from redraft.tools.meter import check_limits
from redraft.tools.roles import Detection, Detector, RefiningDetector, TilingDetector


def detect_layout(
    detector: Detector,
    image: Image,
    spec: Spec,
    expected_layout: Layout | None,
    include_all_nouns: bool = False,
    distractor_nouns: Sequence[str] = (),
    review_detections: Callable[[list[Detection]], list[Detection]] = lambda unchanged: unchanged,
    absent_nouns: Collection[str] = (),
) -> Layout:
    """Detect the objects that `spec` names. Other detections become obstacles.

    Ids carry over from `expected_layout`. `distractor_nouns` are also queried, so that their
    objects are not mistaken for those of `spec`. `review_detections` may correct the first pass.
    A large image is not tiled to search for `absent_nouns`.
    """
    nouns = list(dict.fromkeys(requirement.noun for requirement in spec.objects))

    def build_layout(detections: list[Detection]) -> Layout:
        unnumbered = [
            SceneObject(id=0, noun=noun, box=box, score=round(float(score), 3))
            for noun, box, score in detections
        ]
        objects, obstacles = [], []
        for scene_object in assign_ids(unnumbered, image.width, image.height, expected_layout):
            if include_all_nouns or scene_object.noun in nouns:
                objects.append(initialize_attributes(scene_object, image, spec))
            else:
                obstacles.append(scene_object)
        return Layout(
            width=image.width,
            height=image.height,
            things=sorted(objects, key=lambda each: (each.noun, each.box.x)),
            obstacles=[obstacle.box for obstacle in obstacles],
            people=[obstacle.box for obstacle in obstacles if obstacle.noun in ANIMATE_CLASSES],
        )

    if not nouns and not include_all_nouns:
        return build_layout([])
    extra_nouns = [noun for noun in distractor_nouns if noun not in nouns]
    queries = nouns + extra_nouns
    if absent_nouns and isinstance(detector, TilingDetector):
        searched_nouns = [noun for noun in queries if noun not in absent_nouns]
        first_pass = detector.detect_with_tiles(image, queries, searched_nouns)
    else:
        first_pass = detector.detect(image, queries)
    detections = review_detections(
        [
            detection
            for detection in first_pass
            if detection.noun not in extra_nouns or detection.score >= DETECTION_THRESHOLD
        ]
    )
    layout = build_layout(detections)
    if isinstance(detector, RefiningDetector) and (
        ambiguous_nouns := _find_ambiguous_nouns(spec, layout)
    ):
        return build_layout(detector.refine_detections(image, detections, ambiguous_nouns))
    return layout


def list_required_attributes(spec: Spec, noun: str) -> list[str]:
    requirements = [requirement for requirement in spec.objects if requirement.noun == noun]
    return list(dict.fromkeys(name for entry in requirements for name in entry.attributes))


def _find_ambiguous_nouns(spec: Spec, layout: Layout) -> list[str]:
    """Return the nouns for which a refined score could change the status of a finding."""
    findings = check_layout(spec, layout, check_limits=check_limits)
    objects = [each for f in findings if 0.1 < f.chance < 0.8 for each in f.things]
    return list(dict.fromkeys(scene_object.noun for scene_object in objects))


def initialize_attributes(scene_object: SceneObject, image: Image, spec: Spec) -> SceneObject:
    """Classify the colors that `spec` requires, and set its other attributes to the prior."""
    names = list_required_attributes(spec, scene_object.noun)
    attributes = dict.fromkeys(names, PRIOR_PROBABILITY)
    if colors := [name for name in names if has_rgb(name)]:
        attributes |= classify_object_colors(image, scene_object.box, colors)
    return scene_object.replace_fields(attributes=attributes)
