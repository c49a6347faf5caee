"""Chat messages that preview each node's output in Studio, which cannot open local files."""

from textwrap import indent

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from redraft.imaging.encoding import encode_data_uri, encode_jpeg
from redraft.nodes.approval import draw_plan_preview
from redraft.nodes.context import NodeContext, StateUpdate
from redraft.nodes.conversation.chat_messages import SENDER_NAME
from redraft.runs.report import load_preview


def create_step_messages(
    node_name: str, context: NodeContext, update: StateUpdate
) -> list[BaseMessage]:
    """Describe the `update` of a node. The state in `context` already includes it."""
    state = context.state
    if node_name == "parse":
        return [RemoveMessage(REMOVE_ALL_MESSAGES)]
    if node_name == "finish" and (result := state["result"]):
        lines = [f"Kept round {result.chosen}: {result.image}", f"Report: {result.report}"]
        return [_create_message(f"Finished: {result.status}", [*lines, *result.notes])]
    if "routes" not in update:
        return []
    route = state["routes"][-1]
    route_line = f"Next: {route.next}. {route.reason}"
    if "candidates" in update:
        latest = state["candidates"][-1]
        title = f"Round {len(state['candidates']) - 1}: {latest.status}"
        lines = [
            f"{finding.status}: {finding.requirement}. {finding.evidence}"
            for finding in latest.findings
        ]
        jpeg = load_preview(context.run_directory, latest)
        return [_create_message(title, [*lines, route_line], jpeg)]
    if plan := update.get("plan"):
        jpeg = encode_jpeg(draw_plan_preview(context, plan))
        return [_create_message("Plan", [*map(str, plan.operations), route_line], jpeg)]
    return [_create_message("No new image", [route_line])]


def _create_message(title: str, lines: list[str], jpeg: bytes | None = None) -> AIMessage:
    # Studio renders Markdown. An indented code block keeps user text from being interpreted.
    text = f"**{title}**\n\n" + indent("\n".join(lines), "    ")
    content: list[str | dict] = [{"type": "text", "text": text}]
    if jpeg:
        content.append({"type": "image_url", "image_url": {"url": encode_data_uri(jpeg)}})
    return AIMessage(content, name=SENDER_NAME)
