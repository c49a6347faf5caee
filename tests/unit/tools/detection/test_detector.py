"""Calibration on synthetic boxes, and each detector family with random weights."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import logit
from tokenizers import pre_tokenizers
from transformers import (
    BertTokenizer,
    CLIPTokenizer,
    GroundingDinoConfig,
    GroundingDinoForObjectDetection,
    GroundingDinoImageProcessor,
    GroundingDinoProcessor,
    Owlv2Config,
    Owlv2ForObjectDetection,
    Owlv2ImageProcessor,
    Owlv2Processor,
    OwlViTConfig,
    OwlViTForObjectDetection,
    OwlViTImageProcessor,
    OwlViTProcessor,
    SwinConfig,
)

from redraft.errors import AccessError
from redraft.scene.box import Box
from redraft.tools import devices
from redraft.tools.detection import isolated_rescoring, uniform_background
from redraft.tools.detection.calibration import (
    DetectorOutput,
    compute_probabilities,
    extract_candidates,
    get_calibration_weights,
)
from redraft.tools.detection.detector import ZeroShotDetector
from redraft.tools.detection.distractors import is_duplicate_detection, select_distractors
from redraft.tools.detection.refinement import compute_refinement_crop, fuse_detections
from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.roles import Detection

WIDE_IMAGE = Image.effect_noise((192, 108), 60).convert("RGB")
MODELS = [("google/owlvit-base-patch32", "owlvit"), ("any", "owlv2"), ("any", "grounding-dino")]


def compute_apple_scores(rows, model):
    """Score `rows` of (left, top, right, bottom, apple score, vase score)."""
    table = np.array(rows)
    detector_output = DetectorOutput(
        table[:, :4], logit(table[:, 4:]), ["apple", "vase"], np.eye(2)
    )
    return compute_probabilities(
        extract_candidates(detector_output, "apple")[1], get_calibration_weights(*model)
    )


@pytest.mark.parametrize("model", MODELS)
def test_compute_probabilities_counts_three_despite_duplicate_and_group_boxes(model):
    apples = [(x, 0.4, x + 0.21, 0.6, 0.6 - x / 10, 0.01) for x in (0.2, 0.4, 0.6)]
    duplicate, group = (0.21, 0.41, 0.41, 0.61, 0.45, 0.01), (0.2, 0.4, 0.81, 0.6, 0.38, 0.01)
    assert (compute_apple_scores([*apples, duplicate, group], model) > 0.5).sum() == 3


@pytest.mark.parametrize("model", MODELS)
def test_compute_probabilities_decreases_when_distractor_wins(model):
    baseline, with_distractor = (
        compute_apple_scores([(0.2, 0.2, 0.5, 0.5, 0.37, distractor_score)], model)[0]
        for distractor_score in (0.01, 0.9)
    )
    assert baseline > 0.5 and with_distractor < baseline - 0.2


def test_select_distractors_excludes_hypernym_of_unlisted_noun():
    names = ["bird", "kite", "seagull"]
    assert select_distractors(2, names, np.array([0.55, 0.3, 1])).tolist() == [False, True, False]


def test_fuse_detections_changes_scores_only_inside_crop():
    inside, outside = (Detection("cat", Box.from_center(x, 100, 40, 40), 0.5) for x in (100, 900))
    crop_box = compute_refinement_crop([inside.box], (1000, 1000))
    assert inside.box.compute_containment_ratio(crop_box) == 1 and crop_box.area < 300_000
    fused = fuse_detections([inside, outside], [inside._replace(score=0.95)], crop_box)
    assert fused[0].score > 0.8 and fused[1] == outside
    assert fuse_detections([inside], [], crop_box)[0].score < 0.2


@pytest.mark.parametrize(
    ("noun", "xyxy", "score", "expected"),
    [
        ("woman", (0, 0, 95, 100), 0.9, True),
        ("refrigerator", (0, 0, 95, 100), 0.9, False),
        ("umbrella", (30, 50, 90, 200), 0.25, False),
        ("motorcycle", (0, 0, 95, 60), 0.25, True),
    ],
)
def test_is_duplicate_detection_keeps_person_who_overlaps_an_object(noun, xyxy, score, expected):
    requested = Detection(noun, Box.of(0, 0, 100, 100), 0.9)
    assert is_duplicate_detection(requested, Detection("person", Box.of(*xyxy), score)) == expected


def create_tiny_owl(directory, config, model, processor, image_processor):
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = CLIPTokenizer(vocab={word: index for index, word in enumerate(words)}, merges=[])
    layer_config = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    layer_config["num_attention_heads"] = 2
    text, vision = (
        layer_config | {"vocab_size": len(words)},
        layer_config | {"image_size": 64, "patch_size": 16},
    )
    torch.manual_seed(0)
    network = model(config(text_config=text, vision_config=vision, projection_dim=16))
    for weight in network.box_head.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    for weight in network.class_head.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    network.save_pretrained(directory)
    processor(image_processor(size={"height": 64, "width": 64}), tokenizer).save_pretrained(
        directory
    )
    return ZeroShotDetector(str(directory), "cpu")


@pytest.mark.parametrize(
    "classes",
    [
        (OwlViTConfig, OwlViTForObjectDetection, OwlViTProcessor, OwlViTImageProcessor),
        (Owlv2Config, Owlv2ForObjectDetection, Owlv2Processor, Owlv2ImageProcessor),
    ],
)
def test_run_inference_matches_transformers_for_wide_image(tmp_path, monkeypatch, classes):
    monkeypatch.setattr(devices, "select_dtype", lambda device: torch.float32)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (108, 192, 3), np.uint8))
    detector = create_tiny_owl(tmp_path, *classes)
    with track_usage(UsageTracker()) as tracker:
        detector_output = detector.run_inference(image, ["cat"])
        detector.detect(image, ["a very " * 12 + "long phrase"])
    assert tracker.cost.detector_passes == 1

    model, processor = classes[1].from_pretrained(tmp_path), classes[2].from_pretrained(tmp_path)
    inputs = processor(
        text=["a photo of a cat", "a photo of a dog"], images=image, return_tensors="pt"
    )
    with torch.inference_mode():
        output = model(**inputs)
    (reference,) = processor.post_process_grounded_object_detection(output, -1, [(108, 192)])
    columns = [detector_output.names.index(noun) for noun in ("cat", "dog")]
    assert detector_output.logits[:, columns] == pytest.approx(output.logits[0].numpy(), abs=2e-3)
    image_bounds = np.array(WIDE_IMAGE.size * 2)
    assert detector_output.boxes * image_bounds == pytest.approx(
        reference["boxes"].numpy().clip(0, image_bounds), abs=1
    )


def test_run_inference_scores_nouns_by_their_tokens_for_grounding_dino(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "cat", "teddy", "bear"]
    tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    backbone = SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4])
    text = {"model_type": "bert", "hidden_size": 16, "num_hidden_layers": 1, "vocab_size": 9}
    sizes = {"encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    config = GroundingDinoConfig(
        backbone_config=backbone,
        text_config=text | {"num_attention_heads": 2, "intermediate_size": 16},
        d_model=32,
        num_queries=8,
        **sizes,
    )
    GroundingDinoForObjectDetection(config).save_pretrained(tmp_path)
    images = GroundingDinoImageProcessor(size={"shortest_edge": 128, "longest_edge": 256})
    GroundingDinoProcessor(images, tokenizer).save_pretrained(tmp_path)

    detector = ZeroShotDetector(str(tmp_path), "cpu")
    detector_output, dino = (
        detector.run_inference(WIDE_IMAGE, ["cat", "teddy bear"]),
        detector.load_model(),
    )
    with torch.inference_mode():
        inputs = dino.processor(images=WIDE_IMAGE, text="cat. teddy bear.", return_tensors="pt")
        logits = dino.model(**inputs).logits[0].numpy()
    expected = np.stack([logits[:, 1], logits[:, 3:5].max(axis=1)], axis=1)
    assert detector_output.logits == pytest.approx(expected, abs=1e-3)
    assert all(detection.box.right <= 192.01 for detection in detector.detect(WIDE_IMAGE, ["cat"]))


def test_load_model_raises_with_advice_for_empty_directory(tmp_path):
    with pytest.raises(AccessError, match=r"(?s)Cannot load the detector.*local directory"):
        ZeroShotDetector(str(tmp_path), "cpu").load_model()


def test_run_inference_equals_full_pass_at_native_grid_size(tmp_path):
    classes = OwlViTConfig, OwlViTForObjectDetection, OwlViTProcessor, OwlViTImageProcessor
    detector, square = create_tiny_owl(tmp_path, *classes), WIDE_IMAGE.resize((64, 64))
    assert detector.run_inference(square, ["cat"], 4).boxes == pytest.approx(
        detector.run_inference(square, []).boxes
    )
    assert len(detector.run_inference(square, ["cat"], 2).boxes) == 4


def test_merge_isolated_scores_relabels_ambiguous_box():
    box, other_box = Box.from_center(50, 50, 40, 40), Box.from_center(150, 50, 40, 40)
    detections = [Detection("apple", box, 0.92), Detection("star", box, 0.2)]
    detections += [
        Detection("apple", other_box, 0.95),
        Detection("apple", other_box.scale_about_center(0.4), 0.3),
    ]
    assert isolated_rescoring.find_ambiguous_boxes(
        detections, isolated_rescoring.CONFIDENT_SCORE
    ) == [box]
    merged = isolated_rescoring.remove_fragments(
        isolated_rescoring.merge_isolated_scores(detections, box, [Detection("star", box, 0.9)])
    )
    assert [(detection.noun, detection.box) for detection in merged if detection.score > 0.2] == [
        ("apple", other_box),
        ("star", box),
    ]


@pytest.mark.parametrize(
    ("directory_name", "is_wrapped", "side", "expected_grid_size"),
    [
        ("owlvit-base-patch32", True, 192, 2),
        ("owlvit-base-patch32", False, 192, None),
        ("owlvit-base-patch32", True, 512, None),
        ("uncalibrated", True, 192, None),
    ],
)
def test_detect_lowers_resolution_only_when_wrapped_and_calibrated(
    tmp_path, monkeypatch, directory_name, is_wrapped, side, expected_grid_size
):
    classes = OwlViTConfig, OwlViTForObjectDetection, OwlViTProcessor, OwlViTImageProcessor
    detector = create_tiny_owl(tmp_path / directory_name, *classes)
    run_inference, grid_sizes = detector.run_inference, []

    def record_inference(image, nouns, grid_size=None):
        grid_sizes.append(grid_size)
        return run_inference(image, nouns, grid_size and 2)

    monkeypatch.setattr(uniform_background, "GRID_SIZE", 2)
    monkeypatch.setattr(detector, "run_inference", record_inference)
    backend = uniform_background.UniformBackgroundDetector(detector) if is_wrapped else detector
    backend.detect(Image.new("RGB", (side, side), "white"), ["apple"])
    assert grid_sizes[0] == expected_grid_size
