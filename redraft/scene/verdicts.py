"""The final findings for a layout: `check_layout`, limited to what was parsed and verified."""

from collections.abc import Collection, Mapping

from redraft.scene.checks import LimitCheck, check_layout, is_qualified, score_matches
from redraft.scene.counting import compute_count_probability
from redraft.scene.findings import UNMET_THRESHOLD, Finding
from redraft.scene.layout import Layout
from redraft.scene.presence import Presence, apply_presences
from redraft.scene.requirement_keys import BoxRequirement, get_box_requirements
from redraft.scene.spec import Relation, Spec

UNCHECKED_QUALIFIER = "The prompt qualifies this requirement with words that were not checked."
UNVERIFIED_ATTRIBUTE = "It depends on an attribute that no model verified."


def verify_layout(
    spec: Spec,
    layout: Layout,
    strict: bool,
    unverified_attributes: Collection[tuple[int, str]] = (),
    check_limits: LimitCheck = lambda: None,
    presences: Mapping[str, Presence] | None = None,
) -> list[Finding]:
    """Return one finding for each box requirement.

    A finding is `met` only if it holds whether the `unverified_attributes`, pairs of object id and
    attribute name, are present or absent: many priors would otherwise add up to a confident count.
    """
    assumption_dependent_keys = {
        finding.requirement_key
        for probability in ((0.0, 1.0) if unverified_attributes else ())
        for finding in check_layout(
            spec, _set_attributes(layout, unverified_attributes, probability), strict, check_limits
        )
        if finding.status != "met"
    }
    requirements = get_box_requirements(spec)

    def limit_status(finding: Finding) -> Finding:
        requirement = requirements[finding.requirement_key]
        if finding.status == "met" and finding.requirement_key in assumption_dependent_keys:
            return finding.mark_uncertain(UNVERIFIED_ATTRIBUTE)
        finding = apply_presences(finding, requirement, spec, presences or {})
        if (
            finding.status == "unmet"
            and is_qualified(requirement, spec)
            and not _has_too_few_objects(requirement, layout, strict)
        ):
            return finding.mark_uncertain(UNCHECKED_QUALIFIER)
        return finding

    return [limit_status(finding) for finding in check_layout(spec, layout, strict, check_limits)]


def _set_attributes(
    layout: Layout, attributes: Collection[tuple[int, str]], probability: float
) -> Layout:
    objects = [
        scene_object.replace_fields(
            attributes={
                name: probability if (scene_object.id, name) in attributes else value
                for name, value in scene_object.attributes.items()
            }
        )
        for scene_object in layout.things
    ]
    return layout.replace_fields(things=objects)


def _has_too_few_objects(requirement: BoxRequirement, layout: Layout, strict: bool) -> bool:
    """Return whether a restricted `requirement` fails whichever subset its qualifier selects."""
    if isinstance(requirement, Relation) or not requirement.is_restricted:
        return False
    probabilities = [probability for _, probability in score_matches(requirement, layout, strict)]
    return compute_count_probability(probabilities, requirement.at_least) < UNMET_THRESHOLD
