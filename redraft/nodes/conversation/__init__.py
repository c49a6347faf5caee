"""The nodes that wrap a run in a chat turn: `read_message` before it, and `reply` after it."""
