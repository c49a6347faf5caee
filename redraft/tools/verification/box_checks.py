"""Counts, attributes, positions and sizes, verified on the detected boxes."""

from redraft.scene.colors import has_rgb
from redraft.scene.findings import PRIOR_PROBABILITY, Finding
from redraft.scene.requirement_keys import BoxRequirement, get_box_requirements, list_nouns
from redraft.scene.verdicts import verify_layout
from redraft.tools.meter import check_limits
from redraft.tools.verification.protocol import Answers, VerificationContext, Verifier


class BoxVerifier(Verifier):
    name = "box_checks"

    def is_applicable(self, context: VerificationContext) -> bool:
        return not context.is_instruction

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        # The color classifier has no evidence on a shade that it leaves at the prior.
        unverified_attributes = {
            (scene_object.id, name)
            for scene_object in context.layout.things
            for name, probability in scene_object.attributes.items()
            if not has_rgb(name) or probability == PRIOR_PROBABILITY
        } - context.verified_attributes
        is_strict = not context.is_user_image
        findings = verify_layout(
            context.spec,
            context.layout,
            is_strict,
            unverified_attributes,
            check_limits,
            context.presences,
        )
        requirements = get_box_requirements(context.spec)
        return [
            _add_observations(finding, requirements[finding.requirement_key], context)
            for finding in findings
        ]


def _add_observations(
    finding: Finding, requirement: BoxRequirement, context: VerificationContext
) -> Finding:
    if finding.status == "met":
        return finding
    nouns = [noun for noun in list_nouns(requirement, context.spec) if noun in context.observations]
    observations = dict.fromkeys(context.observations[noun] for noun in nouns)
    return finding.replace_fields(evidence=" ".join([finding.evidence, *observations]))
