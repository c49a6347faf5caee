"""Function words: maps each term to its grammar terminal and its normalized value."""

from itertools import product

from redraft.scene.inflection import parse_word_set

Lexicon = dict[str, tuple[str, str]]


def create_entries(terminal: str, terms: str, value: str | None = None) -> Lexicon:
    """Map each of `terms` to `terminal` and `value`, which defaults to the term itself."""
    return {term: (terminal, value or term) for term in parse_word_set(terms)}


_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty"""
_VERTICAL_SIDES = {"top": "top", "upper": "top", "bottom": "bottom", "lower": "bottom"}
SIDES = (
    {side: side for side in ("left", "right", "top", "bottom", "centre")}
    | {"center": "centre", "middle": "centre", "far left": "left", "far right": "right"}
    | {"left-hand": "left", "right-hand": "right", "left hand": "left", "right hand": "right"}
    | {
        f"{word}{separator}{side}": f"{vertical_side} {side}"
        for (word, vertical_side), separator, side in product(
            _VERTICAL_SIDES.items(), " -", ("left", "right")
        )
    }
)
_REGION_ENTRIES: Lexicon = {
    f"{preposition} {article}{words}{suffix}": ("REGION", region)
    for preposition, article, (words, region), suffix in product(
        ("on", "at", "in", "to"),
        ("the ", ""),
        SIDES.items(),
        ("", " side", " corner", " half", " edge", " part"),
    )
    if suffix or not words.endswith("hand")
}

LEXICON: Lexicon = {
    **_REGION_ENTRIES,
    **{word: ("NUMBER", str(value)) for value, word in enumerate(_NUMBERS.split())},
    **create_entries("NUMBER", "a_single single a_lone a_solitary one_single", "1"),
    **create_entries("NUMBER", "both", "2"),
    **create_entries("NUMBER", "a_trio_of", "3"),
    **create_entries("NUMBER", "half_a_dozen a_half_dozen", "6"),
    **create_entries("NUMBER", "a_dozen one_dozen", "12"),
    **create_entries("PAIR", "a_pair_of one_pair_of pair_of"),
    **create_entries("BOUND", "exactly precisely a_total_of", "exactly"),
    **create_entries("BOUND", "only just nothing_but", "only"),
    **create_entries("BOUND", "at_least no_fewer_than no_less_than a_minimum_of", "at least"),
    **create_entries("BOUND", "at_most up_to no_more_than not_more_than a_maximum_of", "at most"),
    **create_entries("BOUND", "more_than", "more than"),
    **create_entries("BOUND", "fewer_than less_than", "fewer than"),
    **create_entries("OR_MORE", "or_more"),
    **create_entries("ARTICLE", "a an", "a"),
    **create_entries("ARTICLE", "any"),
    **create_entries("ARTICLE", "the this these those", "the"),
    **create_entries("ARTICLE", "another a_second one_more", "another"),
    **create_entries("ARTICLE", "its his her their my your our", "its"),
    **create_entries("ARTICLE", "some a_bunch_of a_pile_of a_stack_of a_set_of", "some"),
    **create_entries(
        "ARTICLE",
        """several many multiple numerous various a_few few a_couple_of a_couple lots_of a_lot_of
        a_group_of group_of a_herd_of a_flock_of a_crowd_of a_row_of a_number_of herd_of
        flock_of a_family_of a_pack_of""",
        "several",
    ),
    **create_entries("NO", "no neither not_any not_a_single"),
    **create_entries("PRONOUN", "it them they he she him"),
    **create_entries("RELATION", "left_of", "left of"),
    **create_entries("RELATION", "right_of", "right of"),
    **create_entries("RELATION", "above over higher_than", "above"),
    **create_entries("RELATION", "below under beneath underneath lower_than", "below"),
    **create_entries("RELATION", "on upon atop on_top_of on_the_top_of", "on"),
    **create_entries(
        "RELATION",
        "next_to beside near by alongside close_to adjacent_to on_side_of right_next_to",
        "next to",
    ),
    **create_entries("RELATION", "larger_than bigger_than", "larger than"),
    **create_entries("RELATION", "smaller_than", "smaller than"),
    **create_entries("BETWEEN", "between in_between", "between"),
    **create_entries("RELATIVE", "on_its_left to_its_left on_their_left to_their_left", "left of"),
    **create_entries(
        "RELATIVE", "on_its_right to_its_right on_their_right to_their_right", "right of"
    ),
    **create_entries(
        "PREPOSITION",
        """in at inside inside_of within into onto behind in_front_of against around among amid
        through across along towards toward to from for during out_of outside_of off off_of past
        like about taller_than shorter_than longer_than far_from away_from made_of full_of""",
    ),
    **create_entries(
        "ADVERB",
        """indoors outdoors outside together alone nearby overhead underwater up down out away
        side_by_side side-by-side upside_down each_other at_each_other one_another""",
    ),
    **create_entries("RELATIVE", "next_to_each_other beside_each_other", "each other"),
    **create_entries("OF", "of"),
    **create_entries(
        "WITH", "with has have having containing contains featuring showing shows depicting"
    ),
    **create_entries(
        "WITHOUT", "without but_not and_not with_no has_no have_no containing_no free_of devoid_of"
    ),
    **create_entries("AND", "and & but plus along_with together_with as_well_as and_also"),
    **create_entries("OR", "or nor"),
    **create_entries("BE", "is are was were placed positioned located situated"),
    **create_entries("WHICH", "which that who"),
    **create_entries(
        "PREAMBLE",
        """there_is there_are there's there_was there_were draw draw_me paint_me generate create
        show_me give_me imagine please i_want i'd_like this_is here_is""",
    ),
    # The clause parser merges these two terminals with the tokens that follow them.
    **create_entries(
        "ATTRIBUTION",
        """in_the_style_of in_style_of style_of art_by painted_by drawn_by illustrated_by made_by
        designed_by directed_by photographed_by created_by inspired_by trending_on featured_on
        rendered_in rendered_with shot_on shot_with taken_with""",
    ),
    **create_entries(
        "LETTERING",
        """says saying reads that_says that_reads which_says which_reads labeled labelled titled
        captioned spelling with_the_word with_the_words with_the_text with_text named called""",
    ),
    # No rule accepts these: they change a clause's meaning in ways that a Spec cannot represent.
    **create_entries(
        "UNKNOWN",
        """not never none nothing nobody nowhere except besides instead unless if because
        while whilst when where whose what how why than then as so each every all either other
        others else more less fewer most same different equal almost nearly approximately roughly
        maybe perhaps also too again twice be been being do does did had can_be could would should
        will may might must i you we me us there here left right leftmost rightmost missing lacking
        removed absent gone minus sans until after before per versus vs first last hundreds dozens
        thousands millions hundred thousand million something anything someone anyone everything
        itself themselves""",
    ),
    # Nor these, the most frequent words of other languages that use the Latin alphabet.
    **create_entries(
        "UNKNOWN",
        """un una uno unos unas el la los las del y con sin dos tres sobre en de une le les des du
        et avec sur dans deux trois ein eine einem einer der das und mit ohne auf zwei drei um uma
        com sem e em na dois duas il di gli che senza een het twee och ett""",
    ),
}

_SIDE_SYNONYMS = {"above": "top", "up": "top", "below": "bottom", "down": "bottom"}
_RELATION_ADVERBS = {
    "above": "above", "over": "above", "below": "below", "under": "below", "beneath": "below",
    "underneath": "below", "beside": "next to", "besides": "next to", "near": "next to",
}  # fmt: skip

# The lexicon of prompts also accepts nonstandard prepositions: "on the above", "below of".
PROMPT_LEXICON: Lexicon = {
    **LEXICON,
    **{
        f"{preposition} the {word}{suffix}": ("REGION", region)
        for preposition, (word, region), suffix in product(
            ("on", "at", "in", "to"), _SIDE_SYNONYMS.items(), ("", " side")
        )
    },
    **{
        f"{prefix}{word} {suffix}": ("RELATION", kind)
        for prefix, (word, kind), suffix in product(
            ("", "on ", "on the ", "at the ", "in the "), _RELATION_ADVERBS.items(), ("of", "to")
        )
    },
    **{
        f"{preposition} {article}{side} {suffix}".strip(): ("RELATION", f"{side} of")
        for preposition, article, side, suffix in product(
            ("", "on", "at", "in", "to"), ("the ", ""), ("left", "right"), ("to", "from")
        )
    },
    **create_entries("RELATION", "next next_of nearby_to nearby_of", "next to"),
    **create_entries("RELATION", "on_above", "above"),
    **create_entries("RELATION", "on_below", "below"),
    **create_entries("RELATION", "left_side_of", "left of"),
    **create_entries("RELATION", "right_side_of", "right of"),
    **create_entries("RELATION", "ontop_of", "on"),
    **create_entries("PAIR", "a_single_pair_of"),
    **create_entries("PREPOSITION", "similar_to resembling resembles reminiscent_of", "like"),
    **create_entries("PREPOSITION", "beyond throughout amidst amongst"),
    **create_entries("AND", "while whilst"),
    **create_entries("ARTICLE", "the_first", "the"),
}
