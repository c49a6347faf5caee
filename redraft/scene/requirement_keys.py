"""The keys that link findings to requirements.

The key of a prompt requirement is its path in the `Spec`, which does not change during a run.
`close_counts` only appends to `Spec.objects`, so it preserves every key.
"""

from collections.abc import Sequence

from redraft.scene.findings import Finding
from redraft.scene.spec import ObjectRequirement, Relation, Spec

type BoxRequirement = ObjectRequirement | Relation


def _index_by_key[T](field_name: str, requirements: Sequence[T]) -> dict[str, T]:
    return {f"{field_name}.{index}": entry for index, entry in enumerate(requirements)}


def get_box_requirements(spec: Spec) -> dict[str, BoxRequirement]:
    """Return the requirements that boxes can verify, by key."""
    return {**_index_by_key("objects", spec.objects), **_index_by_key("relations", spec.relations)}


def list_nouns(requirement: BoxRequirement, spec: Spec) -> list[str]:
    """Return the distinct nouns of `requirement`. That of a relation's subject is first."""
    if isinstance(requirement, ObjectRequirement):
        return [requirement.noun]
    indices = [requirement.subject, *requirement.others]
    return list(dict.fromkeys(spec.objects[index].noun for index in indices))


def get_open_claims(spec: Spec) -> dict[str, str]:
    """Return the claims that only a judge can verify, by key."""
    return _index_by_key("open", spec.open)


def migrate_findings(findings: list[Finding], spec: Spec) -> list[Finding]:
    """Add the keys of prompt requirements to `findings` that format 1 stored without them.

    Format 1 ordered them as `objects`, with those of `close_counts`, then `relations`, then `open`.
    Its other findings are never looked up by key.
    """
    if any(finding.requirement_key for finding in findings):
        return findings
    prompt_findings = [f for f in findings if f.kind not in ("frame", "edit", "side_effect")]
    if not prompt_findings:
        return findings
    object_count = len(prompt_findings) - len(spec.relations) - len(spec.open)
    keys = [
        *_index_by_key("objects", range(object_count)),
        *_index_by_key("relations", spec.relations),
        *get_open_claims(spec),
    ]
    return [
        finding.replace_fields(requirement_key=key)
        for finding, key in zip(prompt_findings, keys, strict=True)
    ] + findings[len(keys) :]
