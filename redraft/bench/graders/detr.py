"""A grader that is independent of the loop: DETR, trained on the 80 COCO classes."""

import torch
from PIL.Image import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from redraft.errors import AccessError
from redraft.imaging.cache import ImageCache
from redraft.scene.box import Box
from redraft.scene.spatial_relations import DIRECTIONS
from redraft.scene.spec import Spec
from redraft.tools.loading import report_pretrained_loading

MODEL_ID = "facebook/detr-resnet-50"
SCORE_THRESHOLD = 0.9  # From its model card.


class DetrGrader:
    def __init__(self) -> None:
        try:
            with report_pretrained_loading("grader", MODEL_ID):
                self._processor = AutoImageProcessor.from_pretrained(MODEL_ID)
                self._model = AutoModelForObjectDetection.from_pretrained(MODEL_ID).eval()
        except ImportError as error:
            raise AccessError("The grader needs the bench extra: pip install timm") from error
        self._detections = ImageCache(self._detect_objects, size=4)

    @torch.inference_mode()
    def _detect_objects(self, image: Image) -> list[tuple[str, Box]]:
        output = self._model(**self._processor(image, return_tensors="pt"))
        sizes_hw = [image.size[::-1]]
        (detections,) = self._processor.post_process_object_detection(
            output, SCORE_THRESHOLD, sizes_hw
        )
        return [
            (self._model.config.id2label[label], Box.of(*box))
            for label, box in zip(
                detections["labels"].tolist(), detections["boxes"].tolist(), strict=True
            )
        ]

    def is_satisfied(self, image: Image, spec: Spec) -> bool:
        """Grade counts and absences by counting boxes, and directions by comparing box centers."""
        objects = self._detections(image)
        groups = [
            [box for noun, box in objects if noun == requirement.noun]
            for requirement in spec.objects
        ]
        counts_match = all(
            requirement.at_least
            <= len(group)
            <= (len(group) if requirement.at_most is None else requirement.at_most)
            for requirement, group in zip(spec.objects, groups, strict=True)
        )
        return counts_match and all(
            any(
                (subject.x - other.x) * dx + (subject.y - other.y) * dy > 0
                for subject in groups[relation.subject]
                for other in groups[relation.others[0]]
            )
            for relation in spec.relations
            if relation.kind in DIRECTIONS
            for dx, dy in [DIRECTIONS[relation.kind]]
        )
