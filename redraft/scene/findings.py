"""The verdict on each requirement, with its evidence."""

from collections.abc import Iterable
from typing import Literal

from redraft.scene.layout import SceneObject
from redraft.schema import FrozenModel

Status = Literal["met", "unmet", "uncertain"]
FindingKind = Literal[
    "count", "absence", "attribute", "position", "size", "text", "open", "frame", "edit",
    "side_effect",
]  # fmt: skip

MET_THRESHOLD = 0.75
UNMET_THRESHOLD = 0.3
PRIOR_PROBABILITY = 0.5  # Of a requirement or an attribute for which there is no evidence.


class Finding(FrozenModel):
    requirement: str  # For display and for chat models. Code matches on `requirement_key`.
    kind: FindingKind
    status: Status
    chance: float  # The probability that the requirement holds.
    evidence: str  # One sentence.
    things: list[SceneObject] = []  # The objects that the verdict is based on.
    # Both are empty in findings that format 1 stored.
    requirement_key: str = ""  # The same in every round of a run, such as "objects.0".
    verifier: str = ""  # The `name` of the verifier that produced the finding.

    @property
    def has_artifacts(self) -> bool:
        return any(scene_object.flawed for scene_object in self.things)

    def mark_uncertain(self, reason: str) -> Finding:
        """Return an `uncertain` copy with `reason` appended to the evidence."""
        return self.replace_fields(
            status="uncertain", chance=PRIOR_PROBABILITY, evidence=f"{self.evidence} {reason}"
        )

    @classmethod
    def from_probability(
        cls,
        requirement: str,
        kind: FindingKind,
        probability: float,
        evidence: str,
        objects: Iterable[SceneObject] = (),
        *,
        key: str = "",
    ) -> Finding:
        return cls(
            requirement=requirement,
            kind=kind,
            status=classify_probability(probability),
            chance=round(probability, 3),
            evidence=evidence,
            things=list(objects),
            requirement_key=key,
        )


def classify_probability(probability: float) -> Status:
    if probability >= MET_THRESHOLD:
        return "met"
    return "unmet" if probability < UNMET_THRESHOLD else "uncertain"


def aggregate_status(findings: list[Finding]) -> Status:
    """Return the worst status of `findings`, or `uncertain` if there are none."""
    statuses = {finding.status for finding in findings}
    return "unmet" if "unmet" in statuses else "met" if statuses == {"met"} else "uncertain"
