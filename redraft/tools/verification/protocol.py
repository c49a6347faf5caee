"""The `Verifier` protocol and its input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from PIL.Image import Image

from redraft.scene.findings import Finding
from redraft.scene.layout import Layout
from redraft.scene.operations import Operation
from redraft.scene.presence import Presence
from redraft.scene.spec import Spec
from redraft.tools.registry import BackendSet
from redraft.tools.roles import Judge, Question, Scorer
from redraft.tools.verification.judge_answers import JudgeAnswer

type Questions = Mapping[str, Question]
type Answers = Mapping[str, JudgeAnswer]  # By the keys of `Questions`. Empty without a judge.


@dataclass(frozen=True)
class EditGoal:
    """What an edit instruction requires."""

    layout: Layout
    operations: list[Operation]  # From the user's image to `layout`.
    initial_findings: list[Finding]  # Of the user's image.


@dataclass(frozen=True)
class SourceImage:
    """The verified image that an edit started from."""

    image: Image
    layout: Layout
    findings: list[Finding]


@dataclass(frozen=True, kw_only=True)
class VerificationContext:
    """An RGB `image`, its detected `layout`, and what they are verified against."""

    image: Image
    layout: Layout
    spec: Spec
    backends: BackendSet
    judge: Judge | None  # None also after `backends.judge` has failed.
    scorer: Scorer | None = None  # Likewise.
    is_user_image: bool
    is_instruction: bool = False  # If true, `spec` only lists the nouns to detect.
    goal: EditGoal | None = None  # None until the instruction is resolved.
    source: SourceImage | None = None
    operations: Sequence[Operation] = ()  # From `source` to `image`.
    # The (object id, attribute name) pairs for which a model gave evidence.
    verified_attributes: frozenset[tuple[int, str]] = frozenset()
    # By noun: what the scorer saw, where it differs from the detector. Added to the evidence.
    observations: Mapping[str, str] = field(default_factory=dict)
    # By noun without a confident box: the evidence of the whole image.
    presences: Mapping[str, Presence] = field(default_factory=dict)


class Verifier(Protocol):
    """One source of evidence. Subclasses override the steps that they need.

    `run_verifiers` finishes each step for all verifiers before it starts the next, so the judge
    gets all questions in one request and every finding is based on the final layout.
    """

    name: str  # Stored in `Finding.verifier`.

    def is_applicable(self, context: VerificationContext) -> bool:
        return True

    def refine_layout(self, context: VerificationContext) -> VerificationContext:
        """Update scores or attributes before the questions for the judge are chosen."""
        return context

    def create_questions(self, context: VerificationContext) -> Questions:
        """Return questions for the judge, under keys that are private to this verifier."""
        return {}

    def apply_answers(self, context: VerificationContext, answers: Answers) -> VerificationContext:
        """Update scores or attributes from `answers`."""
        return context

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        """Return findings, each with its `requirement_key`, in any order."""
        return []
