"""The state that carries across the clauses of a prompt: subjects, antecedents and open claims."""

from lark import Token

from redraft.scene.colors import is_color
from redraft.scene.grammar import coreference, dictionary, disambiguation, vocabulary
from redraft.scene.grammar.clause import Constituent
from redraft.scene.grammar.mentions import Mention
from redraft.scene.grammar.noun_phrase import NounPhrase
from redraft.scene.grammar.qualifiers import EXCEPTIONS
from redraft.scene.grammar.spec_builder import SpecBuilder
from redraft.scene.inflection import singularize


class DiscourseState:
    def __init__(self) -> None:
        self.builder = SpecBuilder()
        self.is_in_tag_list = False  # Set after a style tag or an unparsed clause.
        self.topics: list[Mention] = []  # Detectable subjects so far: the antecedent candidates.
        self.subjects: list[Mention] = []
        self.clause_subjects: list[Mention] = []
        self.attachment_targets: list[Mention] = []  # What the next predicate modifies.
        self.conjuncts: list[Mention] = []  # Consecutive subjects with no predicate between them.
        # A verb whose complement is the next constituent.
        self.pending_verb: Constituent | None = None
        self.previous: Constituent | None = None
        self.can_extend_claim = False  # The next constituent may extend the last open claim.
        self.is_elaboration = False  # The sentence follows a full sentence that named an object.
        # Set once an elaboration describes its subject, so that later nouns are parts or qualities.
        self.is_describing = False

    @property
    def is_empty(self) -> bool:
        return not (self.builder.detectable_mentions or self.builder.open)

    def start_sentence(self, is_prose: bool) -> None:
        self.is_elaboration = is_prose and bool(self.builder.detectable_mentions)
        self.is_describing = False
        self.is_in_tag_list &= not is_prose

    def add_style_tag(self, words: str) -> None:
        self.builder.unchecked.append(words)
        self.is_in_tag_list = not self.is_empty

    def add_unparsed_clause(
        self, words: str, tokens: list[Token], resolved_heads: set[str]
    ) -> None:
        self.builder.open.append(words)
        self.builder.unread.append(words)
        heads = {singularize(token.value).rpartition(" ")[2] for token in tokens}
        self.builder.open_nouns |= set() if self.is_elaboration else heads - resolved_heads
        self.builder.has_exception |= any(token.value in EXCEPTIONS for token in tokens)
        self.subjects = self.attachment_targets = self.conjuncts = self.topics = []
        self.is_in_tag_list = True

    def resolve_elided_noun(self, phrase: NounPhrase, following: Constituent | None) -> None:
        """Resolve ellipsis: "a red and a blue car", "a blue one" and "two cats, one black"."""
        if phrase.noun or phrase.kind != "object":
            return
        # In "a grassy plain", the last adjective is the noun.
        last_word = phrase.text.lower().rpartition(" ")[2]
        is_noun = last_word in vocabulary.SCENERY or (
            dictionary.is_concrete(last_word) and not is_color(last_word)
        )
        antecedents = [] if is_noun else [mention.phrase for mention in self.subjects]
        next_phrases = following.phrases if following and following.rule == "subject" else []
        if (
            next_phrases
            and next_phrases[0].noun
            and not phrase.text.lower().endswith(("one", "ones"))
        ):
            antecedents = next_phrases[:1]
        has_participle = any(word.endswith("ing") for word in phrase.attributes)
        if antecedents and phrase.determiner and phrase.attributes and not has_participle:
            phrase.noun, phrase.kind = antecedents[-1].noun, antecedents[-1].kind
            phrase.is_plural, phrase.has_elided_noun = phrase.at_least > 1, True

    def is_detectable(
        self, phrase: NounPhrase, constituent: Constituent, following: Constituent | None
    ) -> bool:
        is_positioned = any(map(disambiguation.is_position, (constituent, following)))
        if not self.is_new_object(phrase, is_positioned):
            return False
        if (
            self.is_in_tag_list
            and phrase.at_most is not None
            and not disambiguation.is_simple_phrase(phrase)
        ):
            return False
        if not phrase.determiner:
            # Without a determiner, an unlisted word or a run of nouns is most often a proper name.
            is_compound = phrase.noun != phrase.head and not (
                phrase.attributes or phrase.is_plural or dictionary.is_concrete(phrase.head)
            )
            is_proper_name = is_compound or not (
                phrase.attributes
                or phrase.subjective_modifiers
                or dictionary.is_listed(phrase.head)
            )
            is_standalone = not is_positioned
            return not (self.is_in_tag_list or (is_proper_name and is_standalone))
        if phrase.at_least:
            return True
        is_sign = phrase.head == "sign" and not phrase.is_plural and constituent.rule == "subject"
        is_component = phrase.head in vocabulary.COMPONENT_NOUNS and any(
            mention.is_detectable for mention in self.subjects
        )
        is_idiom = not (constituent.is_subject or constituent.is_with_phrase)  # "In no hurry".
        return not (
            is_sign or is_component or is_idiom or disambiguation.is_scope_modifier(following)
        )

    def is_new_object(self, phrase: NounPhrase, is_positioned: bool) -> bool:
        """Return whether `phrase`, if it has no antecedent, can introduce a detectable object."""
        if phrase.kind != "object" or not phrase.noun or phrase.determiner == "its":
            return False
        if {"word", "written"}.intersection(phrase.noun.split()):
            return False
        if phrase.determiner != "number" and disambiguation.is_abstract(phrase):
            return False
        if not phrase.determiner and phrase.noun in vocabulary.MASS_NOUNS:
            return phrase.is_plural and not self.is_elaboration
        if not self.is_elaboration:
            return True
        # A definite or bare phrase names a part of an earlier object: "A car. The paint is red."
        if coreference.is_definite(phrase):
            is_part = phrase.head in vocabulary.COMPONENT_NOUNS or phrase.is_plural
            return is_positioned and not (self.is_describing or is_part)
        return bool(phrase.determiner) and not self.is_describing

    def find_coreferent(self, phrase: NounPhrase) -> Mention | None:
        candidates = self.builder.mentions_by_head.get(phrase.noun.rpartition(" ")[2], [])
        return coreference.find_coreferent(phrase, candidates, self.is_elaboration)

    def resolve_mention(self, phrase: NounPhrase, is_detectable: bool) -> Mention:
        if phrase.kind == "pronoun":
            return self.find_antecedent()
        antecedent = self.find_coreferent(phrase)
        if antecedent is None:
            return self.builder.add_mention(phrase, is_detectable)
        self.builder.unchecked += phrase.subjective_modifiers
        is_part = antecedent.phrase.at_least > 1 and (
            not phrase.is_plural
            or (phrase.at_most or antecedent.phrase.at_least) < antecedent.phrase.at_least
        )
        if not self.is_elaboration:
            return antecedent
        # The phrase may also name a further object, so the earlier count is no longer certain.
        is_indefinite = phrase.determiner in ("a", "number") and not coreference.is_definite(phrase)
        antecedent.is_qualified |= is_indefinite and antecedent.phrase.at_most is not None
        if not set(phrase.attributes) <= set(antecedent.phrase.attributes):
            self.builder.open.append(phrase.text)
        return Mention(phrase, is_detectable=False) if is_part or is_indefinite else antecedent

    def find_antecedent(self) -> Mention:
        """Return the antecedent of "it", or an undetectable mention if it is ambiguous."""
        if self.attachment_targets and self.attachment_targets[0].possessor:
            return self.attachment_targets[0].possessor
        candidates = {
            mention
            for mention in self.topics
            if self.previous is None or mention not in self.attachment_targets
        }
        return (
            candidates.pop()
            if len(candidates) == 1
            else Mention(NounPhrase("it"), is_detectable=False)
        )

    def add_open_claim(self, constituent: Constituent) -> None:
        """Add or extend an open claim with the source text, which preserves its ambiguities."""
        predicate_parts = (
            [self.pending_verb.text, constituent.text] if self.pending_verb else [constituent.text]
        )
        if (
            disambiguation.is_setting(constituent)
            and not self.pending_verb
            and all(mention.is_detectable for mention in self.attachment_targets)
        ):
            self.builder.open += [phrase.text for phrase in constituent.phrases]
        elif self.can_extend_claim:
            relativizer = (
                [self.previous.text]
                if self.previous and self.previous.lexical_value in ("which", "that", "who")
                else []
            )
            self.builder.open[-1] = " ".join(
                [self.builder.open[-1], *relativizer, *predicate_parts]
            )
        else:
            subject_text = " and ".join(
                mention.phrase.text_without_count
                if mention.is_detectable
                else mention.phrase.surface_text
                for mention in self.attachment_targets
                if not disambiguation.is_medium(mention.phrase)
            )
            self.builder.open.append(" ".join([subject_text, *predicate_parts]).strip())
        self.can_extend_claim = True
