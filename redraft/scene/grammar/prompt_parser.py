"""Parses a prompt into a Spec, clause by clause."""

from lark import Token

from redraft.scene.grammar import dictionary, disambiguation, vocabulary
from redraft.scene.grammar.clause import Constituent, parse_clause
from redraft.scene.grammar.clause_interpreter import convert_comparatives, interpret_clause
from redraft.scene.grammar.discourse import DiscourseState
from redraft.scene.grammar.lettering import is_lettering, mark_lettering
from redraft.scene.grammar.normalizer import normalize_prompt
from redraft.scene.grammar.qualifiers import Clause, is_dependent, mark_qualified
from redraft.scene.grammar.recovery import recover_mentions
from redraft.scene.grammar.segments import Segment, split_coordination, split_segments
from redraft.scene.grammar.style import is_name_list, is_style
from redraft.scene.grammar.syntax import ParseError
from redraft.scene.grammar.tokenizer import get_source_text
from redraft.scene.spec import Spec


def parse_prompt(text: str, *, recovers_objects: bool = True) -> Spec:
    """Parse `text`. Never raises: an unparsed clause is listed in `Spec.open` and `Spec.unread`.

    `recovers_objects` adds the objects of unparsed clauses, as qualified requirements.
    """
    normalized = normalize_prompt(text)
    absences = "".join(f"\nno {term}" for term in normalized.excluded)
    parser = _PromptParser(normalized.positive + absences, recovers_objects)
    spec = mark_lettering(parser.build_spec())
    return spec.replace_fields(
        prompt=normalized.positive, negative_prompt=normalized.negative, ignored=normalized.ignored
    )


class _PromptParser:
    def __init__(self, text: str, recovers_objects: bool) -> None:
        self.text = text
        self.recovers_objects = recovers_objects
        self.state = DiscourseState()
        self.clauses: list[Clause] = []
        self.follows_attribution = False  # The previous clause ended with "by ...".
        self.has_predicate = False  # An earlier clause had a verb, so the text is prose.

    def build_spec(self) -> Spec:
        for segment in split_segments(self.text):
            self._add_clause(segment)
        builder = self.state.builder
        related = {
            mention for subject, _, others in builder.relations for mention in (subject, *others)
        }
        mark_qualified(self.clauses, related)
        return builder.build_spec(self.text)

    def _add_clause(self, segment: Segment) -> None:
        text, builder, tokens = self.text, self.state.builder, segment.tokens
        source_text = get_source_text(text, tokens)
        if "." in segment.separator:
            self.state.start_sentence(is_prose=self.has_predicate)
        clause = Clause(tokens, is_heading=segment.is_heading)
        mention_count = len(builder.detectable_mentions)
        is_name = self.follows_attribution and is_name_list(tokens, text)
        if is_style(tokens) or is_name:
            self.state.add_style_tag(source_text)
        else:
            self.follows_attribution = False
            try:
                self._interpret_clause(segment)
            except ParseError:
                if segment.is_beside_style and _is_bare_nominal(tokens):
                    builder.open.append(source_text)
                elif parts := split_coordination(segment):
                    for part in parts:
                        self._add_clause(part)
                    return
                else:
                    clause.is_unparsed = True
                    self._recover_clause(tokens)
            self.has_predicate |= any(map(_is_finite_predicate, tokens))
        clause.mentions = builder.detectable_mentions[mention_count:]
        convert_comparatives(self.state, clause.mentions)
        self.clauses.append(clause)

    def _interpret_clause(self, segment: Segment) -> None:
        """Add the requirements of `segment`, or raise ParseError and change nothing."""
        tokens, open_claims = segment.tokens, self.state.builder.open
        claim_count = len(open_claims)
        constituents = parse_clause(tokens, self.text)
        _check_attachment(constituents, self.state)
        is_inverted = constituents[0].rule != "fronted_subject" and segment.is_fronted
        if is_inverted and self.state.is_elaboration:  # "Above the sofa hangs a clock".
            raise ParseError
        interpret_clause(self.state, constituents, is_new_sentence=segment.separator != ",")
        self.follows_attribution = constituents[-1].rule == "attribution"
        content = " ".join(
            constituent.text for constituent in constituents if not constituent.is_framing
        )
        if is_lettering(content) and not any(map(is_lettering, open_claims[claim_count:])):
            open_claims.append(get_source_text(self.text, tokens))

    def _recover_clause(self, tokens: list[Token]) -> None:
        resolved_heads = (
            recover_mentions(self.state, tokens, self.text) if self.recovers_objects else set()
        )
        claim = _get_unparsed_text(tokens, self.clauses, self.text)
        self.state.add_unparsed_clause(claim, tokens, resolved_heads)


def _is_finite_predicate(token: Token) -> bool:
    is_verb = token.type in ("VERB", "WITH") and not token.value.endswith(("ing", "ed", "with"))
    return is_verb or token.type in ("BE", "PREAMBLE")


def _is_bare_nominal(tokens: list[Token]) -> bool:
    """Return whether `tokens` are a bare nominal: "seagull" before "best quality"."""
    return tokens[-1].type == "WORD" and all(
        token.type in ("WORD", "ADJECTIVE") for token in tokens
    )


def _get_unparsed_text(tokens: list[Token], previous: list[Clause], text: str) -> str:
    """Return an unparsed clause with the clause that it amends.

    A judge cannot assess "maybe three" alone.
    """
    mentions = previous[-1].mentions if previous else []
    follows_absence = bool(mentions) and mentions[-1].phrase.at_most == 0
    is_scope = follows_absence and tokens[0].type in ("PREPOSITION", "RELATION")
    if is_scope or (mentions and is_dependent(tokens)):
        source_text = get_source_text(text, [*previous[-1].tokens, *tokens])
        return source_text + ")" * (source_text.count("(") - source_text.count(")"))
    return get_source_text(text, tokens)


def _check_attachment(constituents: list[Constituent], state: DiscourseState) -> None:
    """Reject a predicate whose subject is unparsed, and bare words that may not be English."""
    content = [constituent for constituent in constituents if not constituent.is_framing]
    if all(
        constituent.rule == "copula" and len(constituent.tokens) == 1
        for constituent in constituents
    ):
        raise ParseError
    if not content:
        return
    if not content[0].is_subject:
        if state.builder.unread and not state.subjects:
            raise ParseError
        # An absence has no object to modify, so this limits its scope: "no balls, behind the box".
        is_absence = bool(state.subjects) and state.subjects[-1].phrase.at_most == 0
        if (
            is_absence
            and content[0].rule != "copula"
            and disambiguation.is_scope_modifier(content[0])
        ):
            raise ParseError
    elif len(content) == 1 and content[0].rule == "subject":
        phrase, *others = content[0].phrases
        is_english = (
            phrase.attributes
            or phrase.subjective_modifiers
            or others
            or constituents[0].rule == "preamble"
        )
        if not (
            phrase.determiner
            or phrase.is_exclusive
            or phrase.kind != "object"
            or (dictionary.is_concrete(phrase.head) and phrase.head not in vocabulary.STYLE_TAGS)
            or (state.is_empty and is_english)
        ):
            raise ParseError
