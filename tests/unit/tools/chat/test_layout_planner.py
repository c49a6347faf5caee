"""Conversion of scripted layout responses to layouts."""

import pytest

from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import diff_layouts
from redraft.scene.spec import ObjectRequirement, Spec
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.layout_planner import plan_layout
from tests.support.openai_server import serve_openai

LAYOUT = Layout(
    width=604,
    height=400,
    things=[
        SceneObject(id=1, noun="cat", box=Box.of(10.3, 20, 111, 121), score=0.8),
        SceneObject(id=2, noun="cat", box=Box.of(201, 20, 303, 121), score=0.7),
        SceneObject(id=3, noun="cat", box=Box.of(401, 20, 431, 51), score=0.9),
        SceneObject(id=4, noun="teddy bear", box=Box.of(9, 250, 99, 350), attributes={"red": 0.9}),
        SceneObject(id=5, noun="cat", box=Box.of(500, 300, 550, 350), score=0.2),
    ],
    obstacles=[Box.of(302, 300, 400, 400)],
)
FREE_BOX = {"left": 0.25, "top": 0.5, "right": 0.5, "bottom": 0.75}


@pytest.fixture
def server(monkeypatch):
    with serve_openai(monkeypatch) as server:
        yield server


def create_layout_handler(transform):
    """Return a handler that responds with `transform` applied to the request's objects."""
    return lambda request: {"reasoning": "So.", "objects": transform(request.data["objects"])}


def run_planner(cat_count=3, instruction=None):
    spec = Spec(
        prompt="cats",
        objects=[ObjectRequirement(noun="cat", at_least=cat_count, at_most=cat_count)],
    )
    return plan_layout(ChatClient("openai", 30), spec, LAYOUT, instruction)


def list_operations(target):
    return [
        (operation.kind, operation.scene_object.id) for operation in diff_layouts(LAYOUT, target)
    ]


def test_plan_layout_keeps_exact_boxes_when_response_rounds_them(server):
    def round_item(item):
        box = {edge: round(fraction, 2) for edge, fraction in item["box"].items()}
        return item | {"box": box, "attributes": []}

    server.chat = [create_layout_handler(lambda objects: [*map(round_item, reversed(objects))])]
    assert run_planner() == LAYOUT
    [request] = server.requests
    assert [item["id"] for item in request.data["objects"]] == [1, 2, 3, 4]
    schema = request.fields["response_format"]["json_schema"]["schema"]
    assert list(schema["properties"]) == ["reasoning", "objects"]


def test_plan_layout_moves_nothing_when_ids_are_renumbered_after_deletion(server):
    server.chat = [
        create_layout_handler(
            lambda items: [items[1] | {"id": 1}, items[2] | {"id": 2}, items[3] | {"id": 3}]
        )
    ]
    assert run_planner(cat_count=2) == LAYOUT.remove_object(LAYOUT.things[0])


def test_plan_layout_assigns_new_id_when_low_confidence_object_has_it(server):
    server.chat = [
        create_layout_handler(
            lambda objects: [*objects, {"id": 5, "noun": "Cats", "box": FREE_BOX}]
        )
    ]
    assert run_planner(cat_count=4) == LAYOUT.upsert_object(
        SceneObject(id=6, noun="cat", box=Box.of(151, 200, 302, 300))
    )


def test_plan_layout_adds_object_when_layout_is_empty(server):
    server.chat = [
        create_layout_handler(
            lambda _: [{"id": 0, "noun": "cat", "box": FREE_BOX | {"left": -0.01}}]
        )
    ]
    spec = Spec(prompt="a cat", objects=[ObjectRequirement(noun="cat")])
    target = plan_layout(ChatClient("openai", 30), spec, Layout(width=100, height=100))
    assert target.things == [SceneObject(id=1, noun="cat", box=Box.of(0, 50, 50, 75))]


def test_plan_layout_yields_each_operation_kind_with_instruction(server):
    changes = [{"box": FREE_BOX}, {"repaint": "a cat in a hat"}, {}, {"attributes": ["blue"]}]
    server.chat = [
        create_layout_handler(
            lambda objects: [item | change for item, change in zip(objects, changes, strict=True)]
        ),
        create_layout_handler(
            lambda items: [*items[:3], items[3] | {"noun": "hot dog", "attributes": []}]
        ),
        create_layout_handler(
            lambda items: [
                items[0] | {"box": items[1]["box"]},
                items[1] | {"box": items[0]["box"]},
                items[2],
            ]
        ),
    ]
    target = run_planner(instruction="several things")
    assert list_operations(target) == [("move", 1), ("repaint", 2), ("change", 4)]
    assert target.things[3].present_attributes == ["blue"]
    assert list_operations(run_planner(instruction="replace")) == [("replace", 4)]
    assert list_operations(run_planner(instruction="swap")) == [
        ("move", 1),
        ("move", 2),
        ("delete", 4),
    ]
    assert server.requests[0].data["instruction"] == "several things"


def create_box_appender(box):
    return lambda objects: [*objects, {"id": 6, "noun": "cat", "box": FREE_BOX | box}]


@pytest.mark.parametrize(
    ("transform", "expected_message"),
    [
        (
            create_box_appender({edge: fraction * 1000 for edge, fraction in FREE_BOX.items()}),
            "fractions from 0 to 1",
        ),
        (create_box_appender({"left": -0.2}), "fractions from 0 to 1"),
        (create_box_appender({"right": 1.3}), "fractions from 0 to 1"),
        (create_box_appender({"left": 0.6}), "left < right"),
        (create_box_appender({"bottom": 0.5}), "top < bottom"),
        (create_box_appender({"top": float("nan")}), "finite"),
        (lambda objects: [*objects, objects[0] | {"box": FREE_BOX}], "id 1 is used 2 times"),
        (lambda objects: create_box_appender({})(objects[:3]), "deletes red teddy bear #4"),
        (lambda objects: objects, "fails the checklist: four cats"),
    ],
)
def test_plan_layout_sends_one_repair_request_when_layout_is_invalid(
    server, transform, expected_message
):
    server.chat = [
        create_layout_handler(transform),
        create_layout_handler(create_box_appender({})),
        create_layout_handler(transform),
        create_layout_handler(transform),
    ]
    assert list_operations(run_planner(cat_count=4)) == [("add", 6)]
    with pytest.raises(CannotEditError, match=expected_message):
        run_planner(cat_count=4)
    assert server.hits == 4
