"""The graph's nodes, with their context, routing and approval steps."""
