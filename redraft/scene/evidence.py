"""The evidence of box findings: what was detected, and why that gives the finding's status."""

from redraft.scene.box import Box
from redraft.scene.colors import has_rgb
from redraft.scene.descriptions import format_count, format_objects
from redraft.scene.findings import MET_THRESHOLD, UNMET_THRESHOLD, Status
from redraft.scene.inflection import pluralize
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.spatial_relations import score_region
from redraft.scene.spec import ObjectRequirement, Relation

MAX_DESCRIBED_MISMATCHES = 4


def describe_count_evidence(
    requirement: ObjectRequirement,
    objects: list[SceneObject],
    match_count: int,
    status: Status,
    layout: Layout,
    strict: bool,
) -> str:
    """Describe `objects`, of which `match_count` match `requirement` with confidence."""
    confident = [each for each in objects if each.is_confident]
    low_confidence = [each for each in objects if not each.is_confident]
    summary = f"Found {format_count(len(confident), requirement.noun)}"
    if confident:
        summary += f": {format_objects(confident)}"
    elif low_confidence:
        summary = f"Found no clear {requirement.noun}"
    mismatches = [
        f"{each.noun} #{each.id} {mismatch}"
        for each in confident
        for mismatch in _list_mismatches(requirement, each, layout.image_bounds, strict)
    ]
    clauses = [summary, *mismatches[:MAX_DESCRIBED_MISMATCHES]]
    if low_confidence:
        clauses.append(f"perhaps{' also' * bool(confident)} {format_objects(low_confidence)}")

    max_count = match_count if requirement.at_most is None else requirement.at_most
    is_in_range = requirement.at_least <= match_count <= max_count
    distribution = layout.counts.get(requirement.noun) if requirement.is_noun_only else None
    if distribution or status != ("met" if is_in_range else "unmet"):
        clauses.append(_explain_status(status, distribution))
    return "; ".join(clauses) + "."


def _explain_status(status: Status, distribution: list[float] | None) -> str:
    """Explain a `status` that does not follow from the number of confident matches."""
    if status == "uncertain":
        sources = "the boxes and the judge's count" if distribution else "these scores"
        return f"{sources} do not decide it"
    likelihood = "likely" if status == "met" else "unlikely"
    if distribution:
        modal_count = distribution.index(max(distribution))
        summary = f"with the judge's count, {modal_count} is likeliest"
        return f"{summary}, and the required number is {likelihood}"
    return f"together these scores make the required number {likelihood}"


def _list_mismatches(
    requirement: ObjectRequirement, scene_object: SceneObject, image_bounds: Box, strict: bool
) -> list[str]:
    """Return a predicate for each part of `requirement` that `scene_object` may not match."""
    mismatches = []
    for name in requirement.attributes:
        probability = scene_object.attributes.get(name, 0)
        if probability >= MET_THRESHOLD:
            continue
        colors = [other for other in scene_object.present_attributes if has_rgb(other)]
        if probability >= UNMET_THRESHOLD:
            mismatches.append(f"may or may not be {name}")
        elif has_rgb(name) and colors:
            mismatches.append(f"is {colors[0]}, not {name}")
        else:
            mismatches.append(f"is not {name}")
    box, region = scene_object.box, requirement.place
    if region and score_region(box, region, image_bounds, strict) < 1:
        x, y = box.x / image_bounds.width, box.y / image_bounds.height
        mismatches.append(f"is {x:.0%} across and {y:.0%} down, not clearly in the {region} region")
    return mismatches


def describe_relation_evidence(
    relation: Relation, nouns: list[str], objects: list[SceneObject], status: Status, layout: Layout
) -> str:
    """Describe `objects`, which have `nouns`. The first noun is that of the subject."""
    if missing := [pluralize(noun) for noun in nouns if all(o.noun != noun for o in objects)]:
        return f"Found no {' and no '.join(missing)}."
    if relation.kind.endswith("than"):
        area = layout.image_bounds.area
        measurements = [f"{each.label} covers {each.box.area / area:.1%}" for each in objects]
    else:
        measurements = [f"{each.label} is at {each.box.x:.0f},{each.box.y:.0f}" for each in objects]
    outcome = {"met": "holds", "unmet": "does not hold", "uncertain": "is not clear"}[status]
    return f'The required "{relation.kind}" {outcome}: {"; ".join(measurements)}.'
