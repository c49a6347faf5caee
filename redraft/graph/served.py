"""The graph for a server: restricted by the owner's policy, and with previews for Studio."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langgraph.runtime import Runtime
from pydantic import ConfigDict

from redraft.errors import InputError, RedraftError
from redraft.graph.builder import GraphBuilder, create_builder
from redraft.graph.messages import create_step_messages
from redraft.graph.middleware import GraphNode, NodeMiddleware
from redraft.graph.policy import LIMIT_SETTINGS, AccessPolicy, load_policy
from redraft.nodes.context import Node, NodeContext, StateUpdate
from redraft.nodes.run_context import RunContext
from redraft.runs.directories import mark_caller_run
from redraft.settings import Settings, is_placeholder, override_settings
from redraft.state import State


@dataclass(kw_only=True)
class ServedMiddleware(NodeMiddleware):
    policy: AccessPolicy

    def load_initial_settings(self, overrides: dict[str, Any]) -> Settings:
        return override_settings(self.policy.settings, overrides)

    def create_context(self, state: State, runtime: Runtime[Any]) -> RunContext:
        return replace(
            super().create_context(state, runtime),
            resolve_path=self.policy.resolve_readable_path,
            is_caller=True,
            server_url=os.environ.get("LANGGRAPH_API_URL"),  # Set by `langgraph dev`.
        )

    def run_node(
        self, name: str, steps: Sequence[Node], state: State, context: RunContext
    ) -> StateUpdate:
        # A caller can change the settings and edit the state before any node.
        self.policy.check_settings(context.settings)
        if name != "parse" or state.get("next_turn"):  # A form input discards the conversation.
            self._validate_conversation(state)
        if name not in ("read_message", "parse", "reply"):
            self._validate_caller_state(name, NodeContext(state, context))
        update = super().run_node(name, steps, state, context)
        if name == "parse" and "run_dir" in update:
            mark_caller_run(Path(update["run_dir"]))
        elif name == "finish":  # A fork finishes in a new directory.
            mark_caller_run(update["result"].run_dir)
        updated_context = NodeContext(state, context).apply_update(update)
        if name == "read_message" or updated_context.state.get("turn"):
            return update
        return update | {"messages": create_step_messages(name, updated_context, update)}

    def _validate_conversation(self, state: State) -> None:
        """Check where versions are read and written. `resolve_path` checks each version's image."""
        if conversation := state.get("conversation"):
            directory = Path(conversation.directory).resolve()
            is_deleted = directory.parent == self.policy.out and not directory.exists()
            if not (is_deleted or self.policy.is_caller_run(directory)):
                raise InputError(
                    f"`conversation.directory` must be a caller's directory in {self.policy.out}."
                )

    def _validate_caller_state(self, name: str, context: NodeContext) -> None:
        state, max_rounds = context.state, context.settings.rounds
        if not self.policy.is_caller_run(context.run_directory.resolve()):
            raise InputError(
                f"`run_dir` must be a run directory of a caller in {self.policy.settings.out}."
            )
        if negative_fields := [f"{key}={value}" for key, value in state["cost"] if value < 0]:
            raise InputError(f"`cost` cannot be below zero: {', '.join(negative_fields)}.")
        if name not in ("generate", "apply_latent_ops") or not state["candidates"] or state["halt"]:
            return
        if name == "generate" and state["redraw"] and state["redraw"].action == "first":
            if context.first_image_count >= (max_count := context.settings.candidate_count):
                raise InputError(f"The run has generated its candidate_count={max_count} images.")
        elif context.rounds_used >= max_rounds:
            raise InputError(f"The run has used its {max_rounds} rounds.")

    def wrap_node(self, name: str, *steps: Node) -> GraphNode:
        run_wrapped = super().wrap_node(name, *steps)

        def run_with_visible_errors(state: State, *, runtime: Runtime[Any]) -> StateUpdate:
            try:
                return run_wrapped(state, runtime=runtime)
            except RedraftError as error:
                # The server hides the message of every exception that is not a builtin.
                raise ValueError(str(error)) from error

        return run_with_visible_errors


def _create_context_schema(owner_settings: Settings) -> type[Settings]:
    """Subclass Settings to display `owner_settings`: Studio submits every default it displays."""

    def set_owner_defaults(schema: dict[str, Any]) -> None:
        for name, value in owner_settings.model_dump(mode="json").items():
            field_schema = schema["properties"][name]
            field_schema["default"] = None if is_placeholder(value) else value
            if name in LIMIT_SETTINGS and value is not None:
                field_schema["maximum"] = value

    class ServedSettings(Settings):
        model_config = ConfigDict(title="Settings", json_schema_extra=set_owner_defaults)

    return ServedSettings


def build_served_graph(**owner_options: Any) -> GraphBuilder:
    """Build the graph. `owner_options` (settings and policy keys) override redraft.toml."""
    policy = load_policy(**owner_options)
    middleware = ServedMiddleware(dict(policy.settings), policy=policy)
    return create_builder(middleware, _create_context_schema(policy.settings))


# The server's entry point, so redraft.toml is read here: the context schema depends on it.
graph = build_served_graph().compile(name="redraft")
