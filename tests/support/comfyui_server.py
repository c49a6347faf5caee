"""A loopback fake of ComfyUI's HTTP API, and workflows in API format. It runs no model."""

import json
from contextlib import contextmanager, suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

from PIL import Image, PngImagePlugin


def create_node(class_type, title=None, **inputs):
    return {"class_type": class_type, "inputs": inputs, "_meta": {"title": title or class_type}}


def create_sampler(positive, negative, latent):
    links = {"positive": positive, "negative": negative, "latent_image": latent}
    return create_node("KSampler", seed=7, steps=20, cfg=8, model=["4", 0], **links)


GENERATION = {
    "3": create_sampler(["7", 0], ["6", 0], ["5", 0]),
    "4": create_node("CheckpointLoaderSimple", ckpt_name="model.safetensors"),
    "5": create_node("EmptyLatentImage", width=256, height=256, batch_size=4),
    "6": create_node("CLIPTextEncode", text="watermark", clip=["4", 1]),
    "7": create_node("CLIPTextEncode", text="a bottle", clip=["4", 1]),
    "8": create_node("VAEDecode", samples=["3", 0], vae=["4", 2]),
    "9": create_node("SaveImage", filename_prefix="ComfyUI", images=["8", 0]),
    "10": create_node("PreviewImage", images=["8", 0]),
}
EDITING = GENERATION | {
    "3": create_sampler(["14", 0], ["6", 0], ["5", 0]),
    "6": create_node("ConditioningZeroOut", conditioning=["7", 0]),
    "11": create_node("LoadImage", image="example.png"),
    "12": create_node("VAEEncode", pixels=["11", 0], vae=["4", 2]),
    "13": create_node("ReferenceLatent", conditioning=["7", 0], latent=["12", 0]),
    "14": create_node("FluxGuidance", conditioning=["13", 0], guidance=2.5),
}
INPAINTING = GENERATION | {
    "3": create_sampler(["5", 0], ["5", 1], ["5", 2]),
    "5": create_node(
        "InpaintModelConditioning",
        positive=["7", 0],
        negative=["6", 0],
        pixels=["11", 0],
        mask=["11", 1],
    ),
    "11": create_node("LoadImage", image="example.png"),
}
WORKFLOWS = {"generation": GENERATION, "editing": EDITING, "inpainting": INPAINTING}


def save_workflow(directory, workflow):
    """Write `workflow`, and return the backend name for it."""
    (path := directory / "workflow.json").write_text(json.dumps(workflow))
    return f"comfyui:{path}"


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        route = f"{self.command} {url.path}"
        status_code, reply = self.server.overrides.get(route) or self.server.create_reply(
            route, dict(parse_qsl(url.query)), self.headers["Content-Type"], body
        )
        with suppress(ConnectionError):
            self.send_response(status_code)
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    do_GET = do_POST = handle_request

    def log_message(self, *args):
        pass


class ComfyServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.overrides = {}  # (status code, body) by "METHOD /path".
        self.prompts, self.uploads, self.files, self.history = [], {}, {}, {}
        self.running_ids, self.pending_ids, self.interrupted_ids = [], [], []
        self.on_job = self.complete_job  # Called with the id of each new job.
        self.on_poll = lambda: None
        self.create_image = self.create_flat_image

    def create_flat_image(self, prompt):
        latent = prompt["5"]["inputs"]
        return Image.new("RGB", (latent.get("width", 64), latent.get("height", 64)), "teal")

    def get_input_image(self, prompt):
        return self.uploads[prompt["11"]["inputs"]["image"]]

    def complete_job(self, prompt_id):
        outputs, prompt = {}, self.prompts[-1]
        images = {
            "SaveImage": ("output", self.create_image(prompt)),
            "PreviewImage": ("temp", Image.new("RGB", (8, 8))),
        }
        (text_chunks := PngImagePlugin.PngInfo()).add_text("prompt", json.dumps(prompt))
        for node_id, node in prompt.items():
            if node["class_type"] in images:
                file_type, image = images[node["class_type"]]
                reference = {
                    "filename": f"{prompt_id} & {node_id}.png",
                    "subfolder": "a",
                    "type": file_type,
                }
                image.save(content := BytesIO(), "PNG", pnginfo=text_chunks)
                self.files[frozenset(reference.items())] = content.getvalue()
                outputs[node_id] = {"images": [reference]}
        status = {"status_str": "success", "completed": True, "messages": []}
        self.history[prompt_id] = {"outputs": outputs, "status": status}

    def fail_job(self, message, prompt_id):
        status = {"status_str": "error", "completed": False, "messages": [message]}
        self.history[prompt_id] = {"outputs": {}, "status": status}

    def create_reply(self, route, query, content_type, body):
        match route:
            case "POST /upload/image":
                form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
                [part] = form.get_payload()
                name = f"({len(self.uploads)}) {part.get_filename()}"  # As after a name collision.
                self.uploads[name] = Image.open(BytesIO(part.get_payload(decode=True)))
                return 200, {"name": name, "subfolder": "", "type": "input"}
            case "POST /prompt":
                self.prompts.append(json.loads(body)["prompt"])
                prompt_id = f"job-{len(self.prompts)}"  # An older server ignores the client's id.
                self.on_job(prompt_id)
                return 200, {"prompt_id": prompt_id, "number": 0, "node_errors": {}}
            case "GET /queue":
                self.on_poll()
                queues = {"queue_running": self.running_ids, "queue_pending": self.pending_ids}
                return 200, {
                    key: [[0, job_id, {}] for job_id in ids] for key, ids in queues.items()
                }
            case "POST /queue":
                deleted_ids = json.loads(body)["delete"]
                self.pending_ids[:] = [key for key in self.pending_ids if key not in deleted_ids]
                return 200, b""
            case "POST /interrupt":  # An older server interrupts the running job, whatever its id.
                self.interrupted_ids += self.running_ids
                return 200, b""
            case "GET /view" if frozenset(query.items()) in self.files:
                return 200, self.files[frozenset(query.items())]
            case _ if route.startswith("GET /history/"):
                return 200, {key: job for key, job in self.history.items() if route.endswith(key)}
        return 404, b""


@contextmanager
def serve_comfyui(monkeypatch):
    """Start a server on a free port, and point COMFYUI_URL at it."""
    with ComfyServer() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("COMFYUI_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("redraft.tools.comfyui.client.POLL_INTERVAL", 0)
        try:
            yield server
        finally:
            server.shutdown()
