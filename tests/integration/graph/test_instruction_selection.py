"""Which objects an instruction changes, through the real graph with fake backends."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import redraft
from redraft.errors import CannotEditError, InputError
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.scene.command_resolution import resolve_commands
from redraft.scene.grammar import parse_instruction
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.target_selection import TargetSelector
from tests.support.fake_backends import FixedJudge, ShapeDetector, create_fake_settings
from tests.support.synthetic_images import BACKGROUND_RGB, draw_scene

COLORS = ["red", "blue", "red", "green"]
CENTERS = [40, 104, 168, 232]
IDS = [72, 74, 76, 78]
ALL_INDICES = {0, 1, 2, 3}


def draw_row(colors=COLORS, radii=(18, 18, 18, 18)):
    image = draw_scene(size=(272, 256))
    for color, x, radius in zip(colors, CENTERS, radii, strict=True):
        xyxy = (x - radius, 185 - radius, x + radius, 185 + radius)
        ImageDraw.Draw(image).ellipse(xyxy, fill=BASIC_COLOR_RGB[color])
    return image


def draw_mask(*indices, radius=19):
    mask = Image.new("L", (272, 256))
    for x in (CENTERS[index] for index in indices):
        ImageDraw.Draw(mask).ellipse((x - radius, 185 - radius, x + radius, 185 + radius), fill=255)
    return mask


def find_changed(result, original):
    difference = np.asarray(Image.open(result.image).convert("RGB"), int) - np.asarray(original)
    return {index for index, x in enumerate(CENTERS) if np.abs(difference[185, x]).max() > 30}


def build_layout(*objects):
    return Layout(width=272, height=256, things=list(objects))


def build_apple(index, color="red", score=0.98, **attributes):
    box = Box.from_center(CENTERS[index], 185, 36, 36)
    probabilities = {name: 0.99 if name == color else 0.01 for name in BASIC_COLOR_RGB} | attributes
    return SceneObject(id=IDS[index], noun="apple", box=box, score=score, attributes=probabilities)


ROW = build_layout(*(build_apple(index, color) for index, color in enumerate(COLORS)))


def resolve_text(text, layout=ROW, selected_indices=()):
    """Return the indices of the changed objects, and of the low-confidence matches."""
    selector = TargetSelector(
        parse_instruction(text), [layout.things[index] for index in selected_indices], 0.85
    )
    target_layout = resolve_commands(selector, layout)
    changed = {
        index
        for index, scene_object in enumerate(layout.things)
        if scene_object not in target_layout.things
    }
    return changed, {
        index
        for index, scene_object in enumerate(layout.things)
        if scene_object.id in selector.ambiguous_objects
    }


@pytest.mark.parametrize(
    "text",
    [
        "remove the apples but leave the blue alone",
        "remove the apples without touching #74",
        "remove the apples except the blue one",
        "remove all the apples, except for the blue apple.",
        "remove all apples but the blue apple",
        "remove the apples (but not the blue one)",
        "remove the apples, not the blue",
        "delete every apple other than #74",
        "remove the apples apart from blue",
        "Remove the apples. Keep the blue one.",
        "Remove the apples. Don't change the blue apple!",
        "Keep the blue one as it is. Remove the apples.",
        "Without touching the blue apple, remove the apples",
        "Except for the blue one, remove the apples",
        "remove the apples while keeping the blue apple and the background unchanged",
        "remove the apples; the blue one stays",
        "remove the apples, but the blue apple should remain untouched",
        "remove the apples and keep only the blue one",
        "remove all four apples except the blue one",
        "remove the three apples but do not remove the blue one",
        "remove the red and green apples",
        "make the apples yellow but leave the blue one where it is",
        "make all the apples except the blue one yellow",
        "make the apples, except the blue one, yellow",
        "make the apples yellow but keep the color of the blue one",
        "shrink the apples and make them yellow, except the blue one",
        "Shrink #72. Except for the blue one, make the apples yellow",
    ],
)
def test_resolve_commands_excludes_object_when_keep_clause_names_it(text):
    assert resolve_text(text) == ({0, 2, 3}, set())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("remove the apples except the blue one and the green one", {0, 2}),
        ("remove the apples but keep the red ones", {1, 3}),
        ("remove the apples but don't touch #72 or #78", {1, 2}),
        ("remove the apples except the leftmost", {1, 2, 3}),
        ("remove the apples except the one on the right", {0, 1, 2}),
        ("remove the red apples except the right one", {0}),
        ("remove the red apple, but not #72", {2}),
        ("remove both red apples", {0, 2}),
        ("remove all four of the apples", ALL_INDICES),
        ("remove the two leftmost apples", {0, 1}),
        ("remove the two right apples", {2, 3}),
        ("remove the two middle apples", {1, 2}),
        ("remove both the blue apple and the green apple", {1, 3}),
        ("remove the blue apple #74", {1}),
        ("remove the apples: #72 and #76", {0, 2}),
        ("remove the blue apple and leave the red apple alone", {1}),
        ("remove the leftmost apple and keep the other one", {0}),
        ("remove the blue apple and keep everything else the same", {1}),
        ("remove the blue apple, leaving the other apples and the table untouched", {1}),
        ("remove the red apples without changing anything else", {0, 2}),
        ("remove the blue apple and nothing else", {1}),
        ("remove the blue apple, everything else should stay the same", {1}),
        ("make the blue apple yellow but keep its size and position", {1}),
        ("make the blue apple yellow and keep it in place", {1}),
        ("shrink the blue apple by 20%, then remove the green apple", {1, 3}),
        ("make the blue apple and the green apple yellow", {1, 3}),
        ("remove the apple next to the green apple", {2}),
        ("remove the apples next to the blue one", {0, 2}),
        ("remove the red apple to the left of the blue apple", {0}),
        ("remove the apple between the blue apple and the green apple", {2}),
        ("remove the apples except the one next to #78", {0, 1, 3}),
        ("remove the apples right of the blue apple except the left one", {3}),
        ("remove the apples on the left", {0, 1}),
        ("remove the apple at (104, 185)", {1}),
        ("remove the green one", {3}),
        ("remove the one on the right", {3}),
        ("remove everything except the blue apple", {0, 2, 3}),
        ("keep the blue apple and remove the rest of the apples", {0, 2, 3}),
        ("remove the others, but keep the red ones", {1, 3}),
    ],
)
def test_resolve_commands_changes_exactly_the_selected_apples(text, expected):
    assert resolve_text(text) == (expected, set())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("remove the two apples", "4 apples, but the instruction says 2: .*#72.*#78"),
        ("remove both apples", "says 2"),
        ("remove all three apples", "says 3"),
        ("remove two of the apples", "says 2"),
        ("remove the blue apple #72", "Mismatch.*#72 is red apple"),
        ("remove the blue apple (#72)", "Mismatch"),
        ("remove the apples but keep the other one", '"other" in'),
        ("remove the box #72", "Mismatch"),
        ("remove the leftmost apple #74", "Mismatch"),
        ("remove the top apple", "tie.*#72.*#78"),
        ("remove the largest apple", "tie"),
        ("remove the middle apple", "tie"),
        ("remove the small apples", "tie"),
        ("remove the apples except the purple one", "object to keep. Found no purple apple"),
        ("remove the apples but keep the pear", "object to keep"),
        ("remove the apples except #99", "object to keep"),
        ("remove the apples except the red one", "object to keep. There are 2"),
        ("remove the apples except one", "object to keep"),
        ("remove the blue apple but keep #74", "both edits and keeps"),
        ("remove the apples except the second one", '"the second one" in'),
        ("make the apples red, not blue", '"blue" in'),
        ("remove the apples behind the box", '"behind" in'),
        ("remove the apple next to the blue apple", "2 apples next to the blue apple: .*#72.*#76"),
        ("remove the apple above the blue apple", "Found no apple above"),
        ("remove the blue apple on the table", "Cannot identify the table"),
        ("remove the apple at 5,5", "Found no apple at 5,5"),
        ("remove the red one", "There are 2"),
        ("move the blue apple 200 pixels left", "would not fit"),
        ("remove the first two apples", '"first" in'),
        ("remove the remaining apples", '"remaining" in'),
        ("remove at least two apples", '"at least two apples" in'),
        ("remove the apples unless they are blue", '"unless" in'),
        ("remove the apples but keep some", '"some'),
        ("remove the apples but keep the other red apple", '"other" in'),
        ("shrink the blue apple but keep its size", '"its size" in'),
        ("shrink the apples except the blue one and make it red", '"it" in'),
        ("shrink the blue apple and make this red", '"this" in'),
        ("move the blue apple next to the apples except the green one", '"except'),
    ],
)
def test_resolve_commands_names_the_cause_when_it_cannot_select(text, message):
    with pytest.raises(CannotEditError, match=message):
        resolve_text(text)


def test_resolve_commands_combines_steps_with_same_target():
    text = "give #74 a hat, then give #74 a scarf, make #74 yellow and shrink #74 by 50%"
    selector = TargetSelector(parse_instruction(text), [], 0.85)
    apple = resolve_commands(selector, ROW).things[1]
    assert (apple.repaint, apple.box.width) == ("a yellow apple with a hat and with a scarf", 18)


def test_resolve_commands_excludes_earlier_target_from_the_others():
    commands = parse_instruction("make the blue apple yellow and remove the others")
    (apple,) = resolve_commands(TargetSelector(commands, [], 0.85), ROW).things
    assert apple.label == "yellow apple #74"


def test_resolve_commands_raises_when_everything_covers_several_nouns():
    layout = ROW.upsert_object(SceneObject(id=1, noun="box", box=Box.of(80, 20, 130, 70)))
    with pytest.raises(CannotEditError, match=r"Unsure which objects.*box #1"):
        resolve_text("remove everything except the blue apple", layout)


def test_resolve_commands_skips_object_whose_region_is_unclear():
    middle = build_apple(1).replace_fields(box=Box.from_center(134, 185, 36, 36))
    layout = build_layout(build_apple(0), middle, build_apple(3))
    assert resolve_text("remove the apples on the left", layout) == ({0}, {1})


def test_resolve_commands_refuses_flip_when_border_truncates_one_side():
    layout = build_layout(build_apple(0).replace_fields(box=Box.of(2, 100, 40, 140)))
    assert resolve_text("flip the apple vertically", layout)[0] == {0}
    with pytest.raises(CannotEditError, match="border truncates"):
        resolve_text("flip the apple", layout)


def test_resolve_commands_adds_object_inside_scenery():
    wall = SceneObject(id=1, noun="wall", box=Box.of(0, 0, 272, 120))
    selector = TargetSelector(parse_instruction("add a clock on the wall"), [], 0.85)
    clock = resolve_commands(selector, ROW.upsert_object(wall)).things[-1]
    assert (clock.noun, clock.box.compute_containment_ratio(wall.box)) == ("clock", 1)


def test_resolve_commands_binds_user_selection_only_to_step_that_describes_it():
    assert resolve_text("shrink the red apple and remove the blue apple", selected_indices=[2])[
        0
    ] == {1, 2}
    changed, _ = resolve_text(
        "shrink the left apple and remove the right apple", selected_indices=[0]
    )
    assert changed == {0, 3}


@pytest.mark.parametrize("text", ["remove the blue apple", "remove #74", "add an apple"])
def test_resolve_commands_raises_mismatch_when_user_selection_contradicts_text(text):
    with pytest.raises(CannotEditError, match="Mismatch: `target` selects red apple #72"):
        resolve_text(text, selected_indices=[0])


def test_resolve_commands_reports_and_skips_low_confidence_matches():
    layout = build_layout(
        build_apple(0), build_apple(1, red=0.6), build_apple(2, red=0.4), build_apple(3, score=0.3)
    )
    assert resolve_text("remove the red apples", layout) == ({0}, {1, 2, 3})
    layout = build_layout(build_apple(0), build_apple(1, "blue"), build_apple(2, blue=0.4))
    assert resolve_text("remove the apples except the blue ones", layout) == ({0}, {2})


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("remove the shiny apple", {"shiny": 0.6}, {"shiny": 0.05}),
        ("remove the red apple", {"red": 0.6}, {"red": 0.4}),
        ("remove the apple", {"score": 0.6}, {"score": 0.4}),
        ("remove the left apple", {"score": 0.55}, {}),
    ],
)
def test_resolve_commands_raises_when_target_depends_on_low_confidence_match(text, first, second):
    with pytest.raises(CannotEditError, match="Unsure which"):
        resolve_text(text, build_layout(build_apple(0, **first), build_apple(1, **second)))


def test_resolve_commands_refuses_when_the_target_is_away_from_its_source():
    box = SceneObject(id=1, noun="box", box=Box.of(80, 200, 130, 250))
    layout = ROW.upsert_object(box)
    assert resolve_text("remove the blue apple from the box", layout)[0] == {1}
    with pytest.raises(CannotEditError, match="not on or in box"):
        resolve_text("remove the green apple from the box", layout)


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("remove the apples", draw_mask(0, 2), {0, 2}),
        ("remove the two apples", draw_mask(0, 3), {0, 3}),
        ("remove the two apples", draw_mask(0, 3, radius=5), set()),
        ("remove them", draw_mask(1, 2), {1, 2}),
        ("remove the red apples", draw_mask(0, 1), {0}),
        ("remove the apples except the blue one", draw_mask(0, 1), {0}),
        ("remove the apples", (104, 185), {1}),
        ("remove the apples", 76, {2}),
        ("remove the apples", (20, 165, 125, 205), {0, 1}),
        ("remove the apple", draw_mask(0, 2), set()),
        ("remove both apples", (104, 185), set()),
    ],
)
def test_edit_changes_only_objects_under_target(fake_settings, text, target, expected):
    result = redraft.edit(draw_row(), text, target=target, **fake_settings)
    assert find_changed(result, draw_row()) == expected
    assert result.status == ("met" if expected else "unmet")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("remove the small apples", {0, 3}),
        ("remove the bigger apples", {1, 2}),
        ("remove the large red apple", {2}),
        ("remove the small blue apple", set()),
        ("remove the small apple", set()),
        ("remove the apples but keep the small ones", {1, 2}),
    ],
)
def test_edit_selects_by_box_area_for_size_adjective(fake_settings, text, expected):
    image = draw_row(radii=(11, 20, 21, 12))
    result = redraft.edit(image, text, **fake_settings)
    assert find_changed(result, image) == expected
    assert result.status == ("met" if expected else "unmet")


@pytest.mark.parametrize(
    ("score", "status", "expected"), [(0.35, "uncertain", {0, 1, 2}), (0.6, "met", ALL_INDICES)]
)
def test_edit_is_met_only_if_the_judge_can_confirm_a_weak_detection(
    fake_settings, score, status, expected
):
    class WeakDetector(ShapeDetector):
        def detect(self, image, nouns):
            detections = super().detect(image, nouns)
            return [
                detection._replace(score=score) if detection.box.x > 200 else detection
                for detection in detections
            ]

    backends = {"detector": WeakDetector(), "judge": FixedJudge(0.95)}
    result = redraft.edit(draw_row(), "remove the apples", **fake_settings | backends)
    assert (result.status, find_changed(result, draw_row())) == (status, expected)
    assert np.abs(np.asarray(Image.open(result.image), int)[185, 40] - BACKGROUND_RGB).max() < 10


def test_edit_raises_when_given_an_instruction_and_a_layout(fake_settings):
    with pytest.raises(InputError, match="`layout` replaces the instruction"):
        redraft.edit(draw_row(), "remove the apples", layout=[], **fake_settings)


def test_edit_raises_when_the_instruction_has_a_lone_surrogate(fake_settings):
    with pytest.raises(InputError):
        redraft.edit(draw_row(), "remove the \ud83d apple", **fake_settings)


VERBS = ["remove {}", "get rid of {}", "make {} yellow", "paint {} yellow"]
CLAUSES = [
    "{command} except {kept}", "{command}, other than {kept}", "{command} but not {kept}",
    "{command} but leave {kept} alone", "{command} without touching {kept}",
    "{command}. Don't change {kept}.", "Keep {kept} as is. {command}", "{command}; {kept} stays",
    "Apart from {kept}, {command}", "{command}, sparing {kept}", "{command} but {kept}",
    "{command}, ignoring {kept}", "{command} while {kept} is left there", "{command} save {kept}",
    "{command} and skip {kept}", "{command} ({kept} excepted)", "{command} besides {kept}",
]  # fmt: skip


@st.composite
def generate_case(draw):
    """Return the colors, an instruction, the masked indices, and the indices that may change."""
    colors = draw(st.lists(st.sampled_from(["red", "blue", "green"]), min_size=4, max_size=4))
    color, kept_color = draw(st.sampled_from(colors)), draw(st.sampled_from(colors))
    index = draw(st.integers(0, 3))

    def find_color_indices(name):
        return {index for index in ALL_INDICES if colors[index] == name}

    matches = find_color_indices(color)
    targets = {
        "the apples": ALL_INDICES,
        "all four apples": ALL_INDICES,
        f"the {color} apples": matches,
        f"the {color} apple #{IDS[index]}": matches & {index},
        "the rightmost apple": {3},
        "the top apple": set(),
        "the big apples": set(),
        "the apples near the edge": {0, 3},
        "the apples on the left": {0, 1},
        f"the apples next to #{IDS[index]}": {index - 1, index + 1},
        f"the {color} ones": matches,
    }
    kept_phrases = {
        f"the {kept_color} one": find_color_indices(kept_color),
        f"the {kept_color} apples": find_color_indices(kept_color),
        f"#{IDS[index]}": {index},
        "the leftmost apple": {0},
        "the second one": {1},
        "the purple one": ALL_INDICES,
    }
    target = draw(st.sampled_from(["the apples"] * 3 + list(targets)))
    text, allowed = draw(st.sampled_from(VERBS)).format(target), targets[target]
    excluded = set()
    if draw(st.integers(0, 3)):
        kept = draw(st.sampled_from(list(kept_phrases)))
        text = draw(st.sampled_from(CLAUSES)).format(command=text, kept=kept)
        # This clause may mean the leftmost of the selected apples.
        if not (kept == "the leftmost apple" and target == f"the {color} apples"):
            excluded = kept_phrases[kept]
    masked = draw(st.just(set()) | st.sets(st.integers(0, 3), min_size=1))
    if masked and target == "the rightmost apple":
        masked |= {3}
    if masked and target in ("the top apple", "the big apples"):
        return colors, text, masked, masked - excluded  # The mask resolves the tie.
    return colors, text, masked, (allowed - excluded) & (masked or ALL_INDICES)


@settings(max_examples=600)
@given(generate_case())
def test_resolve_commands_never_changes_an_unselected_object(case):
    colors, text, masked, allowed = case
    layout = build_layout(*(build_apple(index, color) for index, color in enumerate(colors)))
    try:
        changed, _ = resolve_text(text, layout, sorted(masked))
    except CannotEditError:
        return
    assert changed <= allowed


@settings(max_examples=25)
@given(generate_case())
def test_edit_never_changes_an_unselected_object(tmp_path_factory, case):
    colors, text, masked, allowed = case
    image, backends = draw_row(colors), create_fake_settings(tmp_path_factory.mktemp("runs"))
    try:
        result = redraft.edit(
            image, text, target=draw_mask(*masked) if masked else None, **backends
        )
    except CannotEditError:
        return
    assert find_changed(result, image) <= allowed


def test_edit_selects_only_instance_as_white_when_shade_tints_it_blue(tmp_path):
    image = draw_scene(size=(272, 256))
    ImageDraw.Draw(image).ellipse((80, 161, 128, 209), fill=(112, 126, 145))
    result = redraft.edit(image, "remove the white apple", **create_fake_settings(tmp_path))
    assert find_changed(result, image) == {1}
