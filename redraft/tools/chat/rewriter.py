"""TIR's refinement step: feedback on the latest image, and the next prompt."""

import re
from collections.abc import Callable

from PIL.Image import Image

from redraft.scene.findings import Finding
from redraft.scene.inflection import pluralize, singularize
from redraft.scene.prompt_rewriting import (
    GenerationPrompt,
    format_requirements,
    list_negative_terms,
)
from redraft.scene.spec import Spec
from redraft.schema import FrozenModel
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.structured_output import normalize_text

MAX_NEGATIVE_TERMS = 6


class RewriteResponse(FrozenModel):
    feedback: str
    prompt: str


class GuidedRewriteResponse(RewriteResponse):
    avoid: list[str] = []


def rewrite_with_chat(
    chat: ChatClient,
    spec: Spec,
    image: Image,
    history: list[GenerationPrompt],
    findings: list[Finding] | None,
    is_within_limit: Callable[[str], bool],
) -> GenerationPrompt:
    """Return the next prompt. `history` holds every previous prompt, the original first.

    With `findings=None` this is the paper's Algorithm 1, and the model's prompt is used verbatim.
    `is_within_limit` checks a prompt against the generator's token limit.
    """
    original = history[0]
    data = {
        "original_prompt": original.prompt,
        "history": [
            generation_prompt.model_dump(exclude_defaults=True) for generation_prompt in history
        ],
    }
    if findings is None:

        def convert_response(response: RewriteResponse) -> GenerationPrompt:
            return original.replace_fields(
                prompt=normalize_text(response.prompt), feedback=normalize_text(response.feedback)
            )

        return chat.request_structured(
            ["rewrite"], data, RewriteResponse, convert_response, [image]
        )

    forbidden_terms = list_negative_terms(spec)
    required_nouns = [requirement.noun for requirement in spec.objects if requirement.at_least]

    def convert_guided_response(response: GuidedRewriteResponse) -> GenerationPrompt:
        clauses = re.split(r"(?<=[,;.!?])\s+", normalize_text(response.prompt))
        details = [clause for clause in clauses if not _has_phrase(clause, forbidden_terms)]
        style = [tag for tag in spec.unchecked if not _has_phrase(tag, forbidden_terms)]
        # "Extra apples" in a negative prompt would suppress all apples.
        negative_terms = [
            phrase.strip() for phrase in response.avoid if not _has_phrase(phrase, required_nouns)
        ]
        negative_parts = [
            original.negative_prompt,
            *forbidden_terms,
            *negative_terms[:MAX_NEGATIVE_TERMS],
        ]
        if not (
            prompt := _truncate_prompt(format_requirements(spec), details, style, is_within_limit)
        ):
            raise ValueError("the prompt must describe the scene, briefly, with nothing forbidden")
        return GenerationPrompt(
            prompt=prompt,
            negative_prompt=", ".join(dict.fromkeys(filter(None, negative_parts))),
            feedback=normalize_text(response.feedback),
        )

    findings_data = {
        "findings": [
            finding.model_dump(include={"requirement", "status", "evidence"})
            for finding in findings
        ],
        "requirements": format_requirements(spec),
        "style": spec.unchecked,
        "forbidden": forbidden_terms,
    }
    prompt_names = ["rewrite", "rewrite_findings"]
    return chat.request_structured(
        prompt_names, data | findings_data, GuidedRewriteResponse, convert_guided_response, [image]
    )


def _has_phrase(text: str, phrases: list[str]) -> bool:
    """Check whether `text` contains the singular or plural of any of `phrases`."""
    forms = [form for phrase in phrases for form in (singularize(phrase), pluralize(phrase))]
    return any(re.search(rf"\b{re.escape(form)}\b", text, re.IGNORECASE) for form in forms)


def _truncate_prompt(
    requirements: str, details: list[str], style: list[str], is_within_limit: Callable[[str], bool]
) -> str:
    """Join the parts, dropping `details`, then `style`, then `requirements` until it fits."""
    words = requirements.split()

    def join_parts() -> str:
        parts = [" ".join(words), " ".join(details), ", ".join(style)]
        return ". ".join(part.rstrip(",;.") for part in parts if part)

    for items in (details, style, words):
        while items and not is_within_limit(join_parts()):
            items.pop()
    return join_parts()
