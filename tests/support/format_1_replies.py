"""The hosted models' replies under which the format-1 fixtures were written."""

import numpy as np
from PIL import Image, ImageDraw

from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from tests.support.openai_server import create_judge_handler
from tests.support.synthetic_images import draw_apples


def reply_to_image(request):
    """Generate four apples, or paint one apple into the mask of an edit request."""
    if not request.files:
        return draw_apples(4)
    image, mask = request.images
    mask_xyxy = Image.fromarray(np.asarray(mask)[..., 3] == 0).getbbox()
    ImageDraw.Draw(image).ellipse(
        Box.of(*mask_xyxy).scale_about_center(0.8).pixel_xyxy, BASIC_COLOR_RGB["red"]
    )
    return image


def reply_to_chat(request):
    match request.task:
        case "judge":
            return create_judge_handler(lambda claim: "yes")(request)
        case "plan":
            return {"reasoning": "Three stay.", "objects": request.data["objects"][:3]}
        case "rewrite":
            return {"feedback": "None is missing.", "prompt": "four ripe red apples"}
    if "instruction" in request.data:
        command = {"verb": "remove", "target": {"noun": "apple", "pick": "right"}}
        return {"reasoning": "One is removed.", "commands": [command]}
    apple = {"words": "drei rote Äpfel", "id": 0, "noun": "apple", "attributes": ["red"]}
    return {"objects": [apple | {"at_least": 3, "at_most": 3}]}
