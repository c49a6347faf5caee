"""Open claims, such as scenes, actions and styles, which the judge and the scorer verify."""

from itertools import islice

from scipy.special import expit, logit

from redraft.scene.findings import PRIOR_PROBABILITY, Finding, classify_probability
from redraft.scene.inflection import add_article
from redraft.scene.requirement_keys import get_open_claims
from redraft.scene.spec import Spec
from redraft.scene.text_requirements import get_text_requirements
from redraft.tools.roles import Question
from redraft.tools.verification.judge_answers import JudgeAnswer
from redraft.tools.verification.protocol import Answers, Questions, VerificationContext, Verifier
from redraft.tools.verification.scorer_claims import ClaimOpinion, score_claims

MAX_JUDGED_CLAIMS = 12


class JudgeClaimVerifier(Verifier):
    name = "judge_claims"

    def create_questions(self, context: VerificationContext) -> Questions:
        claims = islice(_get_scene_claims(context.spec).items(), MAX_JUDGED_CLAIMS)
        return {key: Question(claim) for key, claim in claims}

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        claims = _get_scene_claims(context.spec)
        opinions = score_claims(context, dict(islice(claims.items(), MAX_JUDGED_CLAIMS)))
        findings = [
            create_claim_finding(key, claim, answers.get(key), opinions.get(key))
            for key, claim in claims.items()
        ]
        return [_limit_status(finding, context.spec) for finding in findings]


def _get_scene_claims(spec: Spec) -> dict[str, str]:
    """Return the open claims by key, except those that a `text` finding covers entirely."""
    text_keys = {r.claim_key for r in get_text_requirements(spec).values() if r.is_whole_claim}
    return {key: claim for key, claim in get_open_claims(spec).items() if key not in text_keys}


def create_claim_finding(
    key: str, claim: str, answer: JudgeAnswer | None, opinion: ClaimOpinion | None = None
) -> Finding:
    """Create an `open` finding. `answer` and `opinion` are None if their model was not asked."""
    has_answer = answer is not None and not answer.is_abstention
    probability, sources = PRIOR_PROBABILITY, []
    if answer and has_answer:
        probability, sources = answer.probability, ["the judge"]
    if opinion:
        probability = float(expit(logit(probability) + opinion.log_odds))
        if not (has_answer or opinion.is_sufficient):
            probability = min(probability, PRIOR_PROBABILITY)
        sources.append("the scorer")
    status = classify_probability(probability)
    evidence = "No model verified this."
    if sources:
        outcome = {"met": "shows", "unmet": "does not show", "uncertain": "may or may not show"}
        evidence = f"According to {' and '.join(sources)}, the image {outcome[status]} this."
    if opinion and opinion.alternative and status != "met":
        evidence += f" It looks more like {add_article(opinion.alternative)}."
    return Finding.from_probability(claim, "open", probability, evidence, key=key)


def _limit_status(finding: Finding, spec: Spec) -> Finding:
    """Downgrade `met` to `uncertain` for claims on which a model's yes is unreliable."""
    claim = finding.requirement
    has_text_finding = any(each.claim == claim for each in get_text_requirements(spec).values())
    tentative = finding.replace_fields(evidence="The image resembles this.")
    if finding.status == "met" and claim in spec.lettering and not has_text_finding:
        return tentative.mark_uncertain("No model read the text, so that is not taken as met.")
    if finding.status == "met" and claim in spec.unread:  # It may contain counts and positions.
        return tentative.mark_uncertain("Its words were not parsed, so that is not taken as met.")
    return finding
