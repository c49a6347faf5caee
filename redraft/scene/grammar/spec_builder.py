"""Accumulates mentions, relations and open claims into a Spec."""

from dataclasses import dataclass, field
from typing import cast

from redraft.scene.grammar.coreference import merge_count_tags
from redraft.scene.grammar.mentions import Mention, build_object_requirements
from redraft.scene.grammar.noun_phrase import NounPhrase
from redraft.scene.spec import Relation, RelationKind, Spec


@dataclass
class SpecBuilder:
    # Keyed by the last word of the noun.
    mentions_by_head: dict[str, list[Mention]] = field(default_factory=dict)
    detectable_mentions: list[Mention] = field(default_factory=list)
    relations: list[tuple[Mention, str, list[Mention]]] = field(default_factory=list)
    open: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    open_nouns: set[str] = field(default_factory=set)  # Words of the open claims.
    has_exception: bool = False  # An unparsed clause has an exception, possibly to an absence.

    def add_mention(self, phrase: NounPhrase, is_detectable: bool) -> Mention:
        head = phrase.noun.rpartition(" ")[2]
        same_head = self.mentions_by_head.setdefault(head, [])
        mention = Mention(phrase, is_detectable)
        mention.is_subset = (
            phrase.has_elided_noun
            and bool(same_head)
            and same_head[0].phrase.at_least > phrase.at_least
        )
        same_head.append(mention)
        if is_detectable:
            self.detectable_mentions.append(mention)
            self.unchecked += phrase.subjective_modifiers
        elif phrase.at_least and phrase.kind == "object":
            self.open_nouns.add(head)
        return mention

    def add_relation(self, subjects: list[Mention], kind: str, others: list[Mention]) -> bool:
        """Add the relation and return True if boxes can verify it."""
        participants = [*subjects, *others]
        are_detectable = all(
            mention.is_detectable and mention.phrase.at_least for mention in participants
        )
        if not (subjects and are_detectable) or len(set(participants)) < len(participants):
            return False
        groups = [[other] for other in others]
        if kind == "between":
            if len(others) != 2 and not (len(others) == 1 and others[0].phrase.is_plural):
                return False
            groups = [[others[0], others[-1]]]
        self.relations += [(subject, kind, group) for subject in subjects for group in groups]
        for mention in participants:
            mention.is_modified = True
        return True

    def build_spec(self, prompt: str) -> Spec:
        mentions = merge_count_tags(self.detectable_mentions)
        excepted_absences = dict.fromkeys(filter(self._may_have_exception, mentions))
        indices = {
            mention: index
            for index, mention in enumerate(
                mention for mention in mentions if mention not in excepted_absences
            )
        }
        relations = [
            Relation(
                subject=indices[subject],
                kind=cast(RelationKind, kind),
                others=[indices[other] for other in others],
            )
            for subject, kind, others in self.relations
        ]
        # An absence that an unparsed clause repeats is judged only with its exception.
        absences = [
            mention.phrase.surface_text
            for mention in excepted_absences
            if not any(mention.phrase.text in claim for claim in self.unread)
        ]
        return Spec(
            prompt=prompt,
            objects=build_object_requirements(list(indices), self.open_nouns),
            relations=list({repr(relation): relation for relation in relations}.values()),
            open=list(dict.fromkeys([*self.open, *absences])),
            unchecked=list(dict.fromkeys(self.unchecked)),
            unread=list(dict.fromkeys(self.unread)),
        )

    def _may_have_exception(self, mention: Mention) -> bool:
        is_in_open_claim = mention.phrase.noun.rpartition(" ")[2] in self.open_nouns
        return not mention.phrase.at_least and (self.has_exception or is_in_open_claim)
