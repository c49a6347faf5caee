"""The graph's nodes and edges."""

from typing import Any, Literal

from langgraph.graph import END, START, StateGraph

from redraft.graph.middleware import NodeMiddleware
from redraft.nodes.apply_latent_ops import apply_latent_ops
from redraft.nodes.approval import review_edits, review_generation
from redraft.nodes.context import Node
from redraft.nodes.conversation.parse_input import parse_input
from redraft.nodes.conversation.read_message import read_message
from redraft.nodes.conversation.reply import reply
from redraft.nodes.critique import critique
from redraft.nodes.detect import detect
from redraft.nodes.finish import finish
from redraft.nodes.generate import generate
from redraft.nodes.plan_boxes import plan_boxes
from redraft.nodes.rewrite_prompt import rewrite_prompt
from redraft.settings import Settings, merge_settings
from redraft.state import GraphInput, MessageState, OutputState, ParseState, State, validate_state

GraphBuilder = StateGraph[State, Any, Any, OutputState]


def route_input(state: State) -> Literal["read_message", "parse"]:
    has_form = any(state.get(key) for key in ("prompt", "image", "task", "layout"))
    has_message = any(message.type == "human" for message in state.get("messages", [])[-1:])
    return "read_message" if has_message and not has_form else "parse"


def route_after_message(state: State) -> Literal["parse", "__end__"]:
    return "parse" if state.get("next_turn") else "__end__"


def route_after_parse(state: State) -> Literal["generate", "detect", "reply"]:
    state = validate_state(state)
    if (turn := state.get("turn")) and turn.error:
        return "reply"
    return "detect" if state["request"].image else "generate"


def route_after_finish(state: State) -> Literal["reply", "__end__"]:
    return "reply" if state.get("turn") else "__end__"


def get_recorded_route(state: State) -> str:
    return validate_state(state)["routes"][-1].next


def create_builder(middleware: NodeMiddleware, context_schema: type = Settings) -> GraphBuilder:
    builder: GraphBuilder = StateGraph(
        State, context_schema, input_schema=GraphInput, output_schema=OutputState
    )

    def add_node(name: str, *steps: Node, input_schema: Any = State) -> None:
        builder.add_node(name, middleware.wrap_node(name, *steps), input_schema=input_schema)

    add_node("read_message", read_message, input_schema=MessageState)
    add_node("parse", parse_input, input_schema=ParseState)
    add_node("generate", review_generation, generate)
    add_node("detect", detect)
    add_node("critique", critique)
    add_node("rewrite_prompt", rewrite_prompt)
    add_node("plan_boxes", plan_boxes)
    add_node("apply_latent_ops", review_edits, apply_latent_ops)
    add_node("finish", finish)
    add_node("reply", reply)

    builder.add_conditional_edges(START, route_input)
    builder.add_conditional_edges("read_message", route_after_message)
    builder.add_conditional_edges("parse", route_after_parse)
    builder.add_edge("generate", "detect")
    builder.add_edge("detect", "critique")
    builder.add_conditional_edges(
        "critique", get_recorded_route, ["plan_boxes", "rewrite_prompt", "finish"]
    )
    builder.add_edge("rewrite_prompt", "generate")
    builder.add_conditional_edges(
        "plan_boxes", get_recorded_route, ["apply_latent_ops", "rewrite_prompt", "finish"]
    )
    builder.add_edge("apply_latent_ops", "detect")
    builder.add_conditional_edges("finish", route_after_finish)
    builder.add_edge("reply", END)
    return builder


def build(**settings: Any) -> GraphBuilder:
    """Return the uncompiled graph, with `settings` as its defaults."""
    return create_builder(NodeMiddleware(merge_settings({}, settings).explicit_values))


graph = build().compile(name="redraft")
