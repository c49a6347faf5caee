"""The table of verifiers, and the function that runs them."""

from collections.abc import Sequence

from redraft.scene.findings import Finding
from redraft.scene.layout import Layout
from redraft.tools.verification.blank_image import BlankImageVerifier
from redraft.tools.verification.box_checks import BoxVerifier
from redraft.tools.verification.edit_operations import EditOperationVerifier
from redraft.tools.verification.edit_quality import EditQualityVerifier
from redraft.tools.verification.instruction_text import InstructionTextVerifier
from redraft.tools.verification.judge_answers import JudgeAnswer, ask_judge
from redraft.tools.verification.judge_attributes import JudgeAttributeVerifier
from redraft.tools.verification.judge_claims import JudgeClaimVerifier
from redraft.tools.verification.judge_objects import JudgeObjectVerifier
from redraft.tools.verification.object_colors import ObjectColorVerifier
from redraft.tools.verification.protocol import VerificationContext, Verifier
from redraft.tools.verification.recoloring import RecoloringVerifier
from redraft.tools.verification.scorer_attributes import ScorerAttributeVerifier
from redraft.tools.verification.scorer_objects import ScorerObjectVerifier
from redraft.tools.verification.side_effects import SideEffectVerifier
from redraft.tools.verification.undetected_objects import UndetectedObjectVerifier
from redraft.tools.verification.written_text import WrittenTextVerifier

# Questions reach the judge in this order, which is part of the key of a cached paid response.
VERIFIERS: tuple[Verifier, ...] = (
    ScorerObjectVerifier(),
    JudgeObjectVerifier(),
    ObjectColorVerifier(),
    ScorerAttributeVerifier(),
    JudgeAttributeVerifier(),
    UndetectedObjectVerifier(),
    BoxVerifier(),
    EditOperationVerifier(),
    WrittenTextVerifier(),
    InstructionTextVerifier(),
    JudgeClaimVerifier(),
    BlankImageVerifier(),
    SideEffectVerifier(),
    RecoloringVerifier(),
    EditQualityVerifier(),
)


def run_verifiers(context: VerificationContext) -> tuple[Layout, list[Finding]]:
    """Return the refined layout and the findings of every applicable verifier."""
    verifiers = [verifier for verifier in VERIFIERS if verifier.is_applicable(context)]
    for verifier in verifiers:
        context = verifier.refine_layout(context)
    answers = _collect_answers(verifiers, context)
    for verifier in verifiers:
        context = verifier.apply_answers(context, answers[verifier.name])
    return context.layout, [
        finding.replace_fields(verifier=verifier.name)
        for verifier in verifiers
        for finding in verifier.verify_requirements(context, answers[verifier.name])
    ]


def _collect_answers(
    verifiers: Sequence[Verifier], context: VerificationContext
) -> dict[str, dict[str, JudgeAnswer]]:
    """Send all questions to the judge together, and return the answers by verifier name."""
    answers: dict[str, dict[str, JudgeAnswer]] = {verifier.name: {} for verifier in verifiers}
    if context.judge:
        questions = {
            (verifier.name, key): question
            for verifier in verifiers
            for key, question in verifier.create_questions(context).items()
        }
        judge_answers = ask_judge(context.judge, context.image, questions.values())
        for (name, key), answer in zip(questions, judge_answers, strict=True):
            answers[name][key] = answer
    return answers
