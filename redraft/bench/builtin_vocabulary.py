"""The builtin model's classes. The order is that of the sprite detector's output channels."""

NOUNS = ("apple", "balloon", "butterfly", "chair", "star", "umbrella")
COLORS = ("red", "orange", "yellow", "green", "blue", "purple")
