"""The LangGraph state machine: `from redraft.graph import graph`."""

from redraft.graph.builder import build, graph
from redraft.graph.checkpointing import serializer

__all__ = ["build", "graph", "serializer"]
