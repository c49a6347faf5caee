"""A client for one thread of a compiled graph."""

from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from redraft.imaging.encoding import encode_png


def encode_base64(image):
    return b64encode(encode_png(image)).decode()


def create_image_blocks(image):
    """Return `image` in each content-block shape that chat clients send."""
    data = encode_base64(image)
    return [
        {"type": "image", "data": data, "mimeType": "image/png"},
        {"type": "image", "data": data, "mime_type": "image/png", "source_type": "base64"},
        {"type": "image", "base64": data, "mime_type": "image/png"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
    ]


def create_chat_input(text, *blocks):
    content = [*([{"type": "text", "text": text}] if text else []), *blocks]
    return {"messages": [{"role": "user", "content": content}]}


def read_pixels(path):
    with Image.open(path) as image:
        return image.tobytes()


@dataclass
class ChatThread:
    graph: Any
    thread_id: str = "1"
    context: dict | None = None
    output: dict = field(default_factory=dict)

    @property
    def config(self):
        return {"configurable": {"thread_id": self.thread_id}}

    @property
    def pixels(self):
        return read_pixels(self.output["best_image"])

    def send_message(self, text, image=None, block=None):
        """Send `text` and an optional attachment, and return the text of the reply."""
        blocks = create_image_blocks(image)[:1] if image else [block] if block else []
        chat_input = create_chat_input(text, *blocks)
        self.output = self.graph.invoke(chat_input, self.config, context=self.context)
        return self.output["messages"][-1].content[0]["text"]
