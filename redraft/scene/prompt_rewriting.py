"""The prompt that a generator receives, and its rule-based rewrite."""

from redraft.scene.descriptions import describe_relation, describe_requirement
from redraft.scene.findings import Finding
from redraft.scene.inflection import pluralize
from redraft.scene.requirement_keys import get_box_requirements, get_open_claims
from redraft.scene.spec import Relation, Spec
from redraft.scene.text_requirements import get_text_requirements
from redraft.schema import FrozenModel

PROMPT_PREFIXES = ("", "a picture of ", "a scene with ", "an image of ", "a clear view of ")


class GenerationPrompt(FrozenModel):
    prompt: str
    negative_prompt: str = ""
    feedback: str = ""  # The violations in the previous image.


def list_negative_terms(spec: Spec) -> list[str]:
    """List the terms for a negative prompt. A noun in the positive prompt tends to be generated."""
    present = {requirement.noun for requirement in spec.objects if requirement.at_least}
    absent = [
        " ".join([*requirement.attributes, pluralize(requirement.noun)])
        for requirement in spec.objects
        if requirement.at_most == 0 and not requirement.place
        if requirement.attributes or requirement.noun not in present
    ]
    absent = [term for term in absent if term not in spec.negative_prompt.split(", ")]
    return [spec.negative_prompt, *absent] if spec.negative_prompt else absent


def _create_clauses(spec: Spec) -> dict[str, str]:
    """Return the prompt text of each positive requirement, by key."""
    related = [spec.objects[i] for each in spec.relations for i in (each.subject, *each.others)]
    clauses = {
        key: describe_relation(requirement, spec)
        if isinstance(requirement, Relation)
        else describe_requirement(requirement)
        for key, requirement in get_box_requirements(spec).items()
        # The clause of a relation already describes its objects.
        if isinstance(requirement, Relation)
        or (requirement.at_least and all(requirement is not other for other in related))
    }
    clauses = {key: clause.replace("at least ", "") for key, clause in clauses.items()}
    return clauses | get_open_claims(spec)


def format_requirements(spec: Spec) -> str:
    """Format `spec` as a short prompt without its forbidden nouns."""
    return " and ".join(_create_clauses(spec).values())


def rewrite_by_rules(
    spec: Spec, findings: list[Finding], history: list[GenerationPrompt]
) -> GenerationPrompt:
    """Restate `spec` with the violated requirements first, since early tokens weigh most.

    A prompt whose `findings` are all `met` is kept. Otherwise the least used variant in `history`
    is chosen, since the same prompt and seed would generate the same image.
    """
    failed = [finding for finding in findings if finding.status != "met"]
    if findings and not failed:
        return history[-1]
    failed_keys = {finding.requirement_key for finding in failed}
    text_requirements = get_text_requirements(spec).items()
    failed_keys |= {each.claim_key for key, each in text_requirements if key in failed_keys}
    clauses = sorted(_create_clauses(spec).items(), key=lambda item: item[0] not in failed_keys)
    subject = " and ".join(clause for _, clause in clauses) or "an empty scene"
    prompts = [", ".join([prefix + subject, *spec.unchecked]) for prefix in PROMPT_PREFIXES]
    return GenerationPrompt(
        prompt=min(prompts, key=[previous.prompt for previous in history].count),
        negative_prompt=", ".join(list_negative_terms(spec)),
        feedback=" ".join(f"Wanted {f.requirement}. {f.evidence}" for f in failed),
    )
