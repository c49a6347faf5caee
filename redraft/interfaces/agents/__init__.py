"""The LangChain tool and the MCP server."""
