"""The lexicon of edit instructions, which extends the lexicon of prompts."""

from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.lexicon import LEXICON, Lexicon, create_entries
from redraft.scene.inflection import parse_word_set

VERB_TERMINALS = {
    "ADD", "FLIP", "GIVE", "KEEP", "MAKE", "MOVE", "REMOVE", "REPLACE", "RESIZE", "SWAP",
}  # fmt: skip
# The base forms of actions that an image of the actor shows.
ACTION_VERBS = vocabulary.VERBS - parse_word_set(
    "go make appear seem grow hide park stack seat"
) | (
    parse_word_set("""
    bend bite blink blow bow breathe brush chew clap close crawl cuddle dig display dive feed fight
    flap fold frown grab grin growl hit howl hop hug juggle kiss kneel lick lift open peek peep pet
    point pour pout pray raise roar scream shout skate ski smell smirk smoke sniff splash spray
    spread squat squint stick stretch surf swing talk touch wag wave weep wink yawn yell""")
)
# The state in which each transitive verb leaves its object.
RESULT_STATES = {
    "open": "open", "close": "closed", "shut": "closed", "empty": "empty", "fill": "filled",
    "cover": "covered", "clean": "clean", "peel": "peeled", "slice": "sliced", "cook": "cooked",
    "break": "broken", "fold": "folded", "melt": "melted", "turn on": "turned on",
    "turn off": "turned off", "switch on": "turned on", "switch off": "turned off",
}  # fmt: skip

# Verbs that form a keep clause when negated, keyed by the aspect that the clause protects.
_NEGATED_VERBS = {
    "all": """change changing touch touching alter altering modify modifying edit editing affect
        affecting disturb disturbing""",
    "presence": "remove removing delete deleting erase erasing replace replacing",
    "position": "move moving",
    "size": "resize resizing shrink shrinking enlarge enlarging",
    "color": "recolor recoloring recolour recolouring paint painting",
}
_NEGATIONS = ("without", "don't", "dont", "do not", "never", "not", "but not", "and not", "avoid")

EDIT_LEXICON: Lexicon = {
    **LEXICON,
    **{
        term: ("TOWARD", region)
        for term, (terminal, region) in LEXICON.items()
        if terminal == "REGION" and term.startswith("to ")
    },
    **{
        f"{term} of": ("RELATION", f"{region} of")
        for term, (terminal, region) in LEXICON.items()
        if terminal == "REGION" and region in ("left", "right") and "corner" not in term
    },
    **create_entries(
        "FILLER",
        """please kindly thanks thank_you can_you could_you would_you will_you can_we could_we let's
        lets let_us i_want_you_to i'd_like_you_to i_would_like_you_to i_want_to i'd_like_to
        i_would_like_to i_need_you_to
        we_could we_can should_we shall_we we_should what_if_we now also just first as_well too
        for_me completely entirely nothing_else change_nothing_else touch_nothing_else""",
    ),
    **create_entries("AND", "then and_then after_that finally while"),
    **create_entries(
        "ADD",
        """add insert include draw let_there_be have_there_be there_should_be what_if_there_was
        what_if_there_were what_if_there_is what_if_there_are there_could_be there_must_be
        there_needs_to_be can_there_be could_there_be introduce can_we_have could_we_have""",
        "add",
    ),
    **create_entries("ADD", "put place", "put"),
    **create_entries(
        "REMOVE", "remove delete erase eliminate get_rid_of take_out take_away take_off"
    ),
    **create_entries("REMOVED", "disappear vanish removed deleted erased gone"),
    **create_entries("MOVE", "move shift slide drag nudge relocate reposition"),
    **create_entries("FLIP", "flip"),
    **create_entries("AXIS", "horizontally left_to_right from_left_to_right", "horizontal"),
    **create_entries("AXIS", "vertically upside_down upside-down top_to_bottom", "vertical"),
    **create_entries("SWAP", "swap exchange switch"),
    **create_entries("REPLACE", "replace swap_out"),
    **create_entries("MAKE", "make"),
    **create_entries("MAKE", "let what_if", "let"),
    **create_entries("MAKE", "change turn transform convert", "change"),
    **create_entries("MAKE", "paint color colour recolor recolour dye", "paint"),
    **create_entries("GIVE", "give"),
    **create_entries("RESIZE", "enlarge grow scale_up", "larger"),
    **create_entries("RESIZE", "shrink scale_down", "smaller"),
    **create_entries("RESIZE", "darken", "darker"),
    **create_entries("RESIZE", "lighten brighten", "lighter"),
    **create_entries("RESIZE", "increase reduce decrease double halve"),
    **create_entries("RESIZE", "resize scale", "scale"),
    **create_entries(
        "KEEP",
        """keep keeping leave leaving maintain maintaining preserve preserving retain retaining
        spare sparing""",
    ),
    **{
        f"{negation} {verb}": ("KEEP", aspect)
        for aspect, verbs in _NEGATED_VERBS.items()
        for verb in verbs.split()
        for negation in _NEGATIONS
    },
    **{
        f"{modal}{verb}": ("STAY", "stay")
        for modal in ("", "should ", "must ", "can ", "has to ", "have to ", "needs to ")
        for verb in ("stay", "stays", "remain", "remains", "be kept", "be left")
        if modal or verb.startswith(("stay", "remain"))
    },
    **create_entries(
        "EXCEPT",
        """except except_for excepting excluding other_than apart_from aside_from save_for but_not
        and_not not with_the_exception_of not_including""",
    ),
    **create_entries("ASPECT", "the_size_of size_of the_sizes_of", "size"),
    **create_entries("ASPECT", "the_color_of the_colour_of color_of colour_of", "color"),
    **create_entries(
        "ASPECT",
        "the_position_of the_positions_of positions_of the_places_of the_locations_of",
        "position",
    ),
    **create_entries(
        "BE", "be to_be is was were are become be_made_of made_of be_made_out_of out_of"
    ),
    **create_entries(
        "BE", "should_be must_be needs_to_be can_be could_be should_be_made_of", "should"
    ),
    **create_entries("WITH", "should_have must_have needs_to_have can_have could_have", "should"),
    **create_entries("WITH", "had contain"),
    **create_entries("WEAR", "wear wearing", "wearing"),
    **create_entries("WEAR", "hold holding", "holding"),
    **create_entries("INTO", "to for"),
    **create_entries(
        "INTO",
        """into in_to turn_into change_to change_into be_changed_to be_changed_into
        be_turned_into""",
        "into",
    ),
    **create_entries("BY", "by be_replaced_by be_replaced_with be_changed_with"),
    **create_entries("FROM", "from off off_of"),
    **create_entries("INSTEAD", "instead"),
    **create_entries("INSTEAD", "in_its_place in_it's_place on_its_place in_their_place in_place"),
    **create_entries(
        "INSTEAD_OF", "instead_of insted_of in_place_of in_the_place_of on_the_place_of rather_than"
    ),
    **create_entries("UNKNOWN", "closest_to nearest_to farthest_from furthest_from dont"),
    **create_entries("WORD", "everyone everybody", "people"),
    **create_entries("RELATION", "onto on_to", "on"),
    **create_entries("RELATION", "towards toward closer_to nearer_to", "towards"),
    **create_entries("ARTICLE", "all all_the all_of_the every each", "all"),
    **create_entries("NUMBER", "a_couple_of", "2"),
    **create_entries("ARTICLE", "both both_the both_of_the", "both"),
    **create_entries("ARTICLE", "one_of_the", "one of"),
    **create_entries("ARTICLE", "the_whole the_entire", "the"),
    **create_entries("PRONOUN", "her this_one that_one this_object that_object"),
    **create_entries("ARTICLE", "that", "the"),
    **create_entries("RANK", "leftmost left-most left_most far_left left-hand", "left"),
    **create_entries("RANK", "rightmost right-most right_most far_right right-hand", "right"),
    **create_entries("RANK", "top topmost upper uppermost highest", "top"),
    **create_entries("RANK", "bottom bottommost lowest", "bottom"),
    **create_entries("RANK", "middle center centre central", "middle"),
    **create_entries("RANK", "largest biggest", "largest"),
    **create_entries("RANK", "smallest tiniest", "smallest"),
    **create_entries("DIRECTION", "left leftward leftwards", "left"),
    **create_entries("DIRECTION", "right rightward rightwards", "right"),
    **create_entries("DIRECTION", "up upward upwards higher", "top"),
    **create_entries("DIRECTION", "down downward downwards lower", "bottom"),
    **create_entries("SIZE", "larger bigger", "larger"),
    **create_entries("SIZE", "smaller", "smaller"),
    **create_entries("SIZE", "as_big as_large the_size its_size", "scale"),
    **create_entries("FACTOR", "twice", "2x"),
    **create_entries("FACTOR", "half", "0.5x"),
    **create_entries("TIMES", "times x", "x"),
    **create_entries("TIMES", "percent", "%"),
    **create_entries("DEGREE", "slightly a_little a_bit a_little_bit a_touch somewhat", "little"),
    **create_entries("DEGREE", "much a_lot far way", "much"),
}
