"""Verifies written text against the `ocr` role's transcript."""

import unicodedata
from collections.abc import Iterable
from itertools import product
from math import ceil
from typing import NamedTuple

from PIL.Image import Image

from redraft.scene.box import Box
from redraft.scene.findings import PRIOR_PROBABILITY, Finding
from redraft.scene.layout import SceneObject
from redraft.scene.text_matching import Mismatch, align_text
from redraft.scene.text_requirements import TextRequirement, get_text_requirements
from redraft.tools.roles import LimitedTextReader, TextLine, TextReader, get_capabilities
from redraft.tools.verification.protocol import Answers, VerificationContext, Verifier

# Limits on `TextLine.score`.
MIN_MATCH_SCORE = 0.45  # A matching line below it may be a guess.
MIN_CONFIDENT_SCORE = 0.8  # A differing line below it may be a misreading.
MIN_QUOTED_SCORE = 0.3
MIN_MISREADING_SIMILARITY = 0.7  # A less similar word is wrong, whatever its score.

MATCH_PROBABILITY = 0.97
MISSPELLED_PROBABILITY = 0.05
NOT_FOUND_PROBABILITY = 0.1  # OCR misses some stylized text.

MIN_TILED_SIDE = 1600  # Pixels. A larger image is read again in tiles if its text is not found.
TILE_STRIDE = 1024  # Pixels. The detector misses small text in much larger tiles.
MAX_TILES_PER_SIDE = 4
TILE_OVERLAP = 0.25  # Of a tile's side.
MIN_TEXT_LENGTH = 3  # Letters and digits. Shapes and textures are often read as fewer.
MAX_QUOTED_LENGTH = 160
MAX_LISTED_MISMATCHES = 6
SIGNIFICANT_SYMBOLS = frozenset("$€£¥₹%+=#@")


class Verdict(NamedTuple):
    probability: float
    evidence: str
    wrong_lines: tuple[TextLine, ...] = ()


class WrittenTextVerifier(Verifier):
    name = "written_text"

    def is_applicable(self, context: VerificationContext) -> bool:
        return not context.is_instruction and bool(get_text_requirements(context.spec))

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        return verify_text(context.image, get_text_requirements(context.spec), context.backends.ocr)


def verify_text(
    image: Image, requirements: dict[str, TextRequirement], reader: TextReader | None
) -> list[Finding]:
    """Return one `text` finding for each of `requirements`, which are by key."""
    if reader is None:
        verdict = Verdict(PRIOR_PROBABILITY, "No model read the text, since ocr=none.")
        return [_create_finding(key, each, verdict) for key, each in requirements.items()]

    def check_lines(lines: list[TextLine]) -> list[Finding]:
        return [
            _create_finding(key, requirement, _check_requirement(requirement, lines, reader))
            for key, requirement in requirements.items()
        ]

    lines = reader.read_text(image)
    findings = check_lines(lines)
    # Small text is lost when a reader downscales. Tiles would multiply a paid reader's calls.
    is_tileable = max(image.size) >= MIN_TILED_SIDE and not get_capabilities(reader).paid
    is_settled = all(
        finding.status == ("met" if requirement.expected else "unmet")
        for finding, requirement in zip(findings, requirements.values(), strict=True)
    )
    if is_tileable and not is_settled:
        return check_lines(_merge_lines([*lines, *_read_tiles(image, reader)]))
    return findings


def _create_finding(key: str, requirement: TextRequirement, verdict: Verdict) -> Finding:
    objects = [
        SceneObject(id=index, noun="text", box=line.box, score=line.score)
        for index, line in enumerate(verdict.wrong_lines)
    ]
    return Finding.from_probability(
        requirement.description, "text", verdict.probability, verdict.evidence, objects, key=key
    )


def _check_requirement(
    requirement: TextRequirement, lines: list[TextLine], reader: TextReader
) -> Verdict:
    """Return the least probable of the verdicts on the strings, with the evidence of its ties."""
    checks = [(text, _check_expected) for text in requirement.expected]
    checks += [(text, _check_forbidden) for text in requirement.forbidden]
    verdicts = [
        check(text, lines)
        if not isinstance(reader, LimitedTextReader) or reader.supports_text(text)
        else Verdict(PRIOR_PROBABILITY, f'The OCR model cannot read the script of "{text}".')
        for text, check in checks
    ] or [_check_absence(lines)]
    probability = min(verdict.probability for verdict in verdicts)
    decisive = [verdict for verdict in verdicts if verdict.probability == probability]
    return Verdict(
        probability,
        " ".join(dict.fromkeys(verdict.evidence for verdict in decisive)),
        tuple(line for verdict in decisive for line in verdict.wrong_lines),
    )


def _check_expected(text: str, lines: list[TextLine]) -> Verdict:
    alignment = align_text(text, [line.text for line in lines])
    relevant_lines = tuple(lines[index] for index in alignment.line_indices)
    if not relevant_lines:
        evidence = f'{_describe_lines(lines)}, not "{text}".'
        if not any(line.score >= MIN_QUOTED_SCORE for line in lines):
            evidence = f'No legible text was found, so "{text}" is missing.'
        return Verdict(NOT_FOUND_PROBABILITY, evidence)
    reading = _describe_lines(relevant_lines, min_score=0)
    if alignment.mismatches:
        evidence = f"{reading}: {_describe_mismatches(alignment.mismatches)}"
        if all(_may_be_misread(mismatch, lines) for mismatch in alignment.mismatches):
            return Verdict(PRIOR_PROBABILITY, f"{evidence}, which may be a misreading.")
        return Verdict(MISSPELLED_PROBABILITY, f"{evidence}.", relevant_lines)
    for first, second in alignment.repetitions:
        if first.line_index == second.line_index:
            evidence = f'{reading}: "{first.text}" is repeated.'
            return Verdict(MISSPELLED_PROBABILITY, evidence, relevant_lines)
    # One word on two lines is usually two signs.
    if alignment.repetitions and len(alignment.matched) > 1:
        repeated_word = alignment.repetitions[0][0].text
        return Verdict(PRIOR_PROBABILITY, f'{reading}, and "{repeated_word}" appears twice.')
    if min(line.score for line in relevant_lines) < MIN_MATCH_SCORE:
        return Verdict(PRIOR_PROBABILITY, f"{reading}, but is barely legible.")
    transcript = unicodedata.normalize("NFKC", "".join(line.text for line in lines))
    if symbols := SIGNIFICANT_SYMBOLS.intersection(text).difference(transcript):
        return Verdict(PRIOR_PROBABILITY, f'{reading}, without "{"".join(sorted(symbols))}".')
    return Verdict(MATCH_PROBABILITY, f"{reading}.")


def _may_be_misread(mismatch: Mismatch, lines: list[TextLine]) -> bool:
    is_illegible = any(
        lines[word.line_index].score < MIN_CONFIDENT_SCORE for word in mismatch.closest
    )
    return mismatch.is_ambiguous or (
        is_illegible and mismatch.similarity >= MIN_MISREADING_SIMILARITY
    )


def _check_forbidden(text: str, lines: list[TextLine]) -> Verdict:
    alignment = align_text(text, [line.text for line in lines])
    relevant_lines = tuple(lines[index] for index in alignment.line_indices)
    if not all(_may_be_misread(mismatch, lines) for mismatch in alignment.mismatches):
        return Verdict(1 - NOT_FOUND_PROBABILITY, f'The text "{text}" was not found.')
    reading = _describe_lines(relevant_lines, min_score=0)
    if alignment.mismatches or any(line.score < MIN_MATCH_SCORE for line in relevant_lines):
        return Verdict(PRIOR_PROBABILITY, f"{reading}, which may be a misreading.")
    return Verdict(1 - MATCH_PROBABILITY, f"{reading}.", relevant_lines)


def _check_absence(lines: list[TextLine]) -> Verdict:
    long_lines = [line for line in lines if sum(map(str.isalnum, line.text)) >= MIN_TEXT_LENGTH]
    if confident_lines := tuple(line for line in long_lines if line.score >= MIN_CONFIDENT_SCORE):
        evidence = f"{_describe_lines(confident_lines)}."
        return Verdict(1 - MATCH_PROBABILITY, evidence, confident_lines)
    if long_lines or any(line.score >= MIN_CONFIDENT_SCORE for line in lines):
        return Verdict(PRIOR_PROBABILITY, f"Marks that may be text read {_quote_lines(lines)}.")
    return Verdict(1 - NOT_FOUND_PROBABILITY, "No text was found.")


def _describe_lines(lines: Iterable[TextLine], min_score: float = MIN_QUOTED_SCORE) -> str:
    return f"The text reads {_quote_lines(line for line in lines if line.score >= min_score)}"


def _quote_lines(lines: Iterable[TextLine]) -> str:
    text = " ".join(line.text.strip() for line in lines)
    return f'"{text[:MAX_QUOTED_LENGTH]}{"..." * (len(text) > MAX_QUOTED_LENGTH)}"'


def _describe_mismatches(mismatches: list[Mismatch]) -> str:
    descriptions = [
        f'"{" ".join(word.text for word in mismatch.closest)}" should be "{mismatch.expected.text}"'
        if mismatch.closest
        else f'"{mismatch.expected.text}" is missing'
        for mismatch in mismatches[:MAX_LISTED_MISMATCHES]
    ]
    if (remaining_count := len(mismatches) - len(descriptions)) > 0:
        descriptions.append(f"and {remaining_count} more")
    return ", ".join(descriptions)


def _compute_tile_ranges(side: int) -> list[tuple[int, int]]:
    """Return the (start, end) pixels of the tiles that cover an image side of length `side`."""
    tile_count = min(ceil(side / TILE_STRIDE), MAX_TILES_PER_SIDE)
    tile_side = side / (tile_count - (tile_count - 1) * TILE_OVERLAP)
    starts = [index * tile_side * (1 - TILE_OVERLAP) for index in range(tile_count)]
    return [(round(start), round(start + tile_side)) for start in starts]


def _read_tiles(image: Image, reader: TextReader) -> list[TextLine]:
    """Read overlapping tiles. Drop lines near an inner edge, which may be truncated."""
    image_bounds = Box.of(0, 0, *image.size)
    lines = []
    for (left, right), (top, bottom) in product(*map(_compute_tile_ranges, image.size)):
        tile = Box.of(left, top, right, bottom)
        for line in reader.read_text(image.crop(tile.pixel_xyxy)):
            box = line.box.translate_by(left, top)
            padded_box = box.pad_by(min(box.width, box.height) / 2).clip_to(image_bounds)
            if padded_box.compute_containment_ratio(tile) > 0.999:
                lines.append(line._replace(box=box))
    return lines


def _merge_lines(lines: list[TextLine]) -> list[TextLine]:
    """Keep one reading of each region, from top to bottom: the most confident one."""
    kept: list[TextLine] = []
    for line in sorted(lines, key=lambda line: -line.score):
        if not any(
            line.box.compute_intersection_area(other.box) > min(line.box.area, other.box.area) / 2
            for other in kept
        ):
            kept.append(line)
    return sorted(kept, key=lambda line: (line.box.top, line.box.left))
