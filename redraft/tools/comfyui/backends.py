"""The backends for the name comfyui:WORKFLOW.json."""

from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from redraft.files import expand_home
from redraft.imaging.masks import resize_mask
from redraft.settings import SEED_MODULUS
from redraft.tools.comfyui.client import ComfyJob, get_server_url
from redraft.tools.comfyui.workflow import InputKey, Workflow, load_workflow
from redraft.tools.diffusion.resolution import compute_mean_side, compute_working_size
from redraft.tools.hosted.endpoint import format_host
from redraft.tools.meter import in_model
from redraft.tools.roles import Capabilities, Drawing, EditRequest, Patch

SIZE_MULTIPLE = 16


class _WorkflowBackend:
    capabilities = Capabilities(remote=True)

    def __init__(self, workflow: Workflow, timeout: float) -> None:
        self._workflow, self._timeout = workflow, timeout
        self._prompt_inputs = workflow.find_prompt_inputs()

    def _run_workflow(
        self,
        prompt: str,
        negative_prompt: str,
        seed: int,
        values: dict[InputKey, Any],
        image: Image.Image | None = None,
    ) -> Image.Image:
        workflow = self._workflow
        values = values | dict.fromkeys(self._prompt_inputs, prompt)
        values |= dict.fromkeys(workflow.find_inputs({"seed", "noise_seed"}), seed % SEED_MODULUS)
        values |= dict.fromkeys(workflow.find_inputs({"batch_size"}, workflow.find_size_nodes()), 1)
        for key in workflow.find_negative_inputs() if negative_prompt else []:
            saved_text = value if isinstance(value := workflow.get_value(key), str) else ""
            values[key] = ", ".join(filter(None, [saved_text.strip(), negative_prompt]))
        with in_model(image_calls=1), closing(ComfyJob(self._timeout)) as job:
            if image is not None:
                values[InputKey(workflow.find_image_node(), "image")] = job.upload_image(image)
            return job.run_prompt(workflow.create_prompt(values), workflow.list_output_nodes())

    def _create_size_values(self, size_wh: tuple[int, int]) -> dict[InputKey, Any]:
        return {
            InputKey(node_id, name): side
            for node_id in self._workflow.find_size_nodes()
            for name, side in zip(("width", "height"), size_wh, strict=True)
        }


class ComfyGenerator(_WorkflowBackend):
    def generate(self, drawing: Drawing) -> Image.Image:
        values = self._create_size_values(drawing.size) if drawing.size else {}
        find_inputs = self._workflow.find_inputs
        if drawing.steps is not None:
            values |= dict.fromkeys(find_inputs({"steps"}), drawing.steps)
        if drawing.guidance is not None:
            # A model with embedded guidance keeps `cfg` at 1.
            guidance_inputs = find_inputs({"guidance"}) or find_inputs({"cfg"})
            values |= dict.fromkeys(guidance_inputs, drawing.guidance)
        image = self._run_workflow(drawing.prompt, drawing.negative_prompt, drawing.seed, values)
        return ImageOps.fit(image, drawing.size or image.size, Image.Resampling.LANCZOS)


class _WorkflowEditor(_WorkflowBackend):
    def _match_aspect_ratio(self, image: Image.Image) -> dict[InputKey, Any]:
        """Give an empty latent of a fixed size the aspect ratio of `image`, at the same area."""
        for node_id in self._workflow.find_size_nodes()[:1]:
            match self._workflow.nodes[node_id].inputs:
                case {"width": int(width), "height": int(height)} if min(width, height) > 0:
                    side = compute_mean_side((width, height))
                    return self._create_size_values(
                        compute_working_size(image.size, side, SIZE_MULTIPLE)
                    )
        return {}


class ComfyInstructionEditor(_WorkflowEditor):
    def edit_image(self, request: EditRequest) -> Image.Image:
        values = self._match_aspect_ratio(request.image)
        output = self._run_workflow(request.instruction, "", request.seed, values, request.image)
        # Undo the rounding of the latent size. Other workflows choose their own size.
        return output.resize(request.image.size, Image.Resampling.LANCZOS) if values else output


class ComfyMaskEditor(_WorkflowEditor):
    def blend(self, patch: Patch) -> Image.Image:
        # A workflow may erase the masked content first, so it cannot smooth a seam.
        if patch.is_seam_pass or not patch.holes.any():
            return patch.image
        # The VAE encoder would crop other sizes, and misalign the output.
        size_wh = compute_working_size(
            patch.image.size, compute_mean_side(patch.image.size), SIZE_MULTIPLE
        )
        image = patch.image.resize(size_wh, Image.Resampling.LANCZOS)
        image.putalpha(
            Image.fromarray(~resize_mask(patch.holes, size_wh))
        )  # The mask is 1 - alpha.
        output = self._run_workflow(
            patch.prompt, patch.negative_prompt, patch.seed, self._match_aspect_ratio(image), image
        )
        return output.resize(patch.image.size, Image.Resampling.LANCZOS)


def create_generator(name: str, timeout: float) -> ComfyGenerator:
    return ComfyGenerator(load_workflow(_get_workflow_path(name)), timeout)


def create_editor(name: str, timeout: float) -> ComfyInstructionEditor | ComfyMaskEditor:
    workflow = load_workflow(_get_workflow_path(name))
    return (ComfyMaskEditor if workflow.uses_mask() else ComfyInstructionEditor)(workflow, timeout)


def describe_source(role: str, name: str) -> str:
    workflow = load_workflow(_get_workflow_path(name))
    prompt_node_ids = ", ".join(sorted({key.node_id for key in workflow.find_prompt_inputs()}))
    return (
        f"runs {workflow.path.name} on ComfyUI at {format_host(get_server_url())}, "
        f"with the prompt in node {prompt_node_ids}"
    )


def _get_workflow_path(name: str) -> Path:
    return expand_home(name.partition(":")[2])
