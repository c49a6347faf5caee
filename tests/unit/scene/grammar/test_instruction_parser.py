import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.errors import CannotEditError
from redraft.scene.commands import EditCommand, ObjectSelector, UnparsedInstructionError
from redraft.scene.grammar import parse_instruction
from redraft.scene.grammar.edit_lexicon import EDIT_LEXICON


def create_selector(noun, pick="only", *attributes):
    return ObjectSelector(noun=noun, pick=pick, attributes=list(attributes))


CUP, BOWL, IT = create_selector("cup"), create_selector("bowl"), ObjectSelector()


@pytest.mark.parametrize(
    ("text", "verb", "fields"),
    [
        ("remove the leftmost bowl", "remove", {"target": create_selector("bowl", "left")}),
        ("remove two of the cars", "remove",
         {"target": create_selector("car", "all").replace_fields(count=2)}),
        ("remove the cars except the red one", "remove",
         {"target": create_selector("car", "all"),
          "kept": [create_selector("car", "only", "red")]}),
        ("remove the cup from the table", "remove",
         {"target": CUP, "source": create_selector("table")}),
        ("Please get rid of the red cars.", "remove",
         {"target": create_selector("car", "all", "red")}),
        ("remove one of the cups from the photo", "remove", {"target": CUP}),
        ("remove #2", "remove", {"target": ObjectSelector(id=2)}),
        ("swap the cup and the bowl", "swap", {"target": CUP, "other": BOWL}),
        ("swap the cup for a bowl", "replace", {"target": CUP, "noun": "bowl"}),
        ("replace the left apple with a pumpkin and keep the rest unchanged", "replace",
         {"target": create_selector("apple", "left"), "noun": "pumpkin"}),
        ("make only the middle cat black", "change",
         {"target": create_selector("cat", "middle"), "attributes": ["black"]}),
        ("Could you make the wine glass dark red?", "change",
         {"target": create_selector("wine glass"), "attributes": ["dark red"]}),
        ("change the cup's color to grey", "change", {"target": CUP, "attributes": ["gray"]}),
        ("change the cup color to red", "change", {"target": CUP, "attributes": ["red"]}),
        ("the cup should be red", "change", {"target": CUP, "attributes": ["red"]}),
        ("give the ram a bow tie", "repaint",
         {"target": create_selector("ram"), "phrase": "a ram with a bow tie"}),
        ("give the man red goggles", "repaint",
         {"target": create_selector("man"), "phrase": "a man with red goggles"}),
        ("turn the dirt into water", "repaint",
         {"target": create_selector("dirt"), "phrase": "water"}),
        ("add two birds above the tree", "add",
         {"noun": "bird", "count": 2, "relation": "above", "other": create_selector("tree")}),
        ("add a cat on the left", "add", {"noun": "cat", "place": "left"}),
        ("move it a little to the left", "move", {"target": IT, "shift": (-0.1, 0)}),
        ("move the cup up and to the right", "move", {"target": CUP, "shift": (0.2, -0.2)}),
        ("move the cup to the left of the image", "move", {"target": CUP, "place": "left"}),
        ("put the cup to the left of the bowl", "move",
         {"target": CUP, "relation": "left of", "other": BOWL}),
    ],
)  # fmt: skip
def test_parse_instruction_returns_command_for_single_step(text, verb, fields):
    assert parse_instruction(text) == [EditCommand(verb=verb, **fields)]


@pytest.mark.parametrize(
    ("text", "factor"),
    [
        ("make the cup 1.25 times larger", 1.25),
        ("make the cup twice as big", 2),
        ("make the cup half the size", 0.5),
        ("make the cup 2x smaller", 0.5),
        ("shrink the cup by 20%", 0.8),
        ("resize the cup to 150%", 1.5),
        ("slightly increase the cup's size", 1.15),
    ],
)
def test_parse_instruction_returns_factor_for_resize(text, factor):
    assert parse_instruction(text) == [EditCommand(verb="resize", target=CUP, factor=factor)]


def create_anchored(noun, relation, anchor_noun, pick="only"):
    return ObjectSelector(
        noun=noun, pick=pick, relation=relation, anchors=[create_selector(anchor_noun)]
    )


CUP_ON_TABLE, RED_CUP = create_anchored("cup", "on", "table"), create_selector("cup", "only", "red")


@pytest.mark.parametrize(
    ("text", "verb", "fields"),
    [
        ("make the cup that is on the table red", "change",
         {"target": CUP_ON_TABLE, "attributes": ["red"]}),
        ("move the cup on the table to the left", "move",
         {"target": CUP_ON_TABLE, "shift": (-0.2, 0)}),
        ("remove the cups from the table", "remove",
         {"target": create_anchored("cup", "on", "table", "all")}),
        ("remove the man's hat", "remove", {"target": create_anchored("hat", "of", "man")}),
        ("remove the man in the suit", "remove",
         {"target": create_anchored("man", "with", "suit")}),
        ("make the cup green instead", "change", {"target": CUP, "attributes": ["green"]}),
        ("make the cup #1E90FF", "change", {"target": CUP, "attributes": ["#1e90ff"]}),
        ("paint the cup rgb(255, 0, 8)", "change", {"target": CUP, "attributes": ["#ff0008"]}),
        ("change the cup to #0af", "change", {"target": CUP, "attributes": ["#00aaff"]}),
        ("make the cup a darker blue", "change", {"target": CUP, "attributes": ["dark blue"]}),
        ("change the cup from red to blue", "change", {"target": RED_CUP, "attributes": ["blue"]}),
        ("replace the red cup with a blue one", "change",
         {"target": RED_CUP, "attributes": ["blue"]}),
        ("make the cup a bit lighter", "change", {"target": CUP, "lightness_shift": 0.15}),
        ("darken the cup by 20%", "change", {"target": CUP, "lightness_shift": -0.2}),
        ("move the cup 150px left and up by 20 pixels", "move",
         {"target": CUP, "offset": (-150, -20)}),
        ("move the cup at 10,20 to (120, 340)", "move",
         {"target": CUP.replace_fields(point=(10, 20)), "point": (120, 340)}),
        ("add a cup at x=5, y=8", "add", {"noun": "cup", "point": (5, 8)}),
        ("mirror the cup", "flip", {"target": CUP, "axis": "horizontal"}),
        ("flip the cup upside down", "flip", {"target": CUP, "axis": "vertical"}),
        ("put a bowl in place of the cup", "replace", {"target": CUP, "noun": "bowl"}),
        ("erase the cup and put a bowl in its place", "replace", {"target": CUP, "noun": "bowl"}),
        ("Can the cup be red?", "change", {"target": CUP, "attributes": ["red"]}),
        ("it could be a cup next to the bowl", "add",
         {"noun": "cup", "relation": "next to", "other": BOWL}),
        ("add a clock on the wall", "add",
         {"noun": "clock", "relation": "in", "other": create_selector("wall")}),
        ("fill the cup with tea", "repaint",
         {"target": CUP, "phrase": "a cup that is filled with tea"}),
        ("make the cat lick its paw", "repaint",
         {"target": create_selector("cat"), "phrase": "a cat licking its paw"}),
        ("put a hat on the cat's head", "repaint",
         {"target": create_selector("cat"), "phrase": "a cat with a hat on the head"}),
        ("let a bird sit on the bowl", "add",
         {"noun": "bird", "relation": "on", "other": BOWL, "phrase": "a bird sitting on the bowl"}),
    ],
)  # fmt: skip
def test_parse_instruction_returns_command_for_informal_wording(text, verb, fields):
    assert parse_instruction(text) == [EditCommand(verb=verb, **fields)]


@pytest.mark.parametrize(
    ("text", "word", "advice"),
    [
        ("rotate the cup", "rotate", "Start with"),
        ("make the cup wobble", "wobble", "not supported"),
        ("remove the cup gently", "gently", "remove the leftmost"),
        ("remove the cup behind the bowl", "behind", "depth"),
        ("make the cup #12345G", "#12345G", "hexadecimal"),
        ("make the cup 50 times larger", "50", "from 0.1 to 10"),
        ("make the cup 50 pixels wide", "50 pixels", "direction"),
        ("flip the image", "the image", "not the image"),
        ("add a cup instead", "instead", "object to replace"),
        ("remove the other cups", "other", "No earlier step"),
        ("remove everything", "everything", "by its noun"),
        ("remove the shiny one", "shiny", "by its noun"),
    ],
)
def test_parse_instruction_names_word_and_gives_advice_when_unsupported(text, word, advice):
    with pytest.raises(UnparsedInstructionError, match=f'parse "{word}" in .*{advice}'):
        parse_instruction(text)


def test_parse_instruction_resolves_pronoun_to_previous_target():
    commands = parse_instruction("remove the cup, then move the bowl down and make it red")
    assert [(command.verb, command.target) for command in commands] == [
        ("remove", CUP), ("move", BOWL), ("change", BOWL),
    ]  # fmt: skip


def test_parse_instruction_shares_verb_between_conjuncts():
    commands = parse_instruction("make the cup red and the bowl blue")
    assert [(command.target, command.attributes) for command in commands] == [
        (CUP, ["red"]),
        (BOWL, ["blue"]),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "", "keep the rest unchanged", "don't remove the cat", "quita el gato",
        "remove the cars except the one behind the bus", "remove the cars but keep it",
        "remove two or three cars", "remove the cups on the table and the shelf",
        "remove the salt and pepper shakers", "remove the man behind the car",
        "let the can be on fire", "put a car on the tv", "put a dog's face on the man",
        "and of stays", "let the man feed the sheep",
        "make the bike stand red", "let the cat be taller",
        "let the sign show 'open'", "let the cup be moved", "can we have just one vase",
        "move the cup on the table next to the bowl", "put an apple with the oranges",
        "replace the cars with a bus", "make the cup 0 times larger", "make the photo bright",
        "add a cat and make it black", "remove the cup and juggle the bowl", "double the cups",
        "put a knife next to the balloons and eggs", "remove the second cup",
    ],
)  # fmt: skip
def test_parse_instruction_raises_with_example_when_unsupported(text):
    with pytest.raises(CannotEditError, match=r'nothing was changed.*as in "'):
        parse_instruction(text)


WORDS = [term for term, (terminal, _) in sorted(EDIT_LEXICON.items()) if terminal != "REGION"][::4]
WORDS += ["the cup", "a cat", "it", "red", "and", ",", "#2", "1.5", "the photo", "cat's"] * 10
WORDS += ["on", "with", "his", "one", "others", "5px", "to 1,2", "darker", "sit", "instead of"] * 5
VERBS = st.sampled_from(
    ["let", "flip", "add", "remove", "make", "move", "swap", "give", "scale", "replace", ""]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(VERBS, st.text(max_size=20) | st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join))
def test_parse_instruction_returns_commands_or_raises_for_any_text(verb, arguments):
    try:
        commands = parse_instruction(f"{verb} {arguments}")
    except CannotEditError:
        return
    assert commands
    assert all(command.noun if command.verb == "add" else command.target for command in commands)
