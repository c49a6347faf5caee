"""The chat client, and the parser, prompt rewriter, layout planner and judge built on it."""
