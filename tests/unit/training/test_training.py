"""The builtin model's training captions and shipped files."""

import json
import re
from collections import Counter
from random import Random

from redraft.bench.builtin_vocabulary import NOUNS
from redraft.imaging.color_classification import classify_object_colors
from redraft.scene.box import Box
from redraft.scene.checks import check_layout
from redraft.scene.grammar import parse_prompt
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.presets import BUILTIN_MODEL_DIRECTORY
from training.captions import sample_caption
from training.scene_generation import IMAGE_SIDE, render_scene, sample_scene
from training.train import MODEL_CONFIG

NEGATION_ONLY = re.compile(r"a (scene|picture|realistic photo of a scene) (without|with no) \w+")


def test_sample_caption_describes_rendered_scene_for_random_scenes():
    rng = Random(0)
    for _ in range(150):
        scene = sample_scene(rng)
        image, spec = render_scene(scene, rng), parse_prompt(sample_caption(scene, rng))
        objects = [
            SceneObject(
                id=index,
                noun=item.noun,
                box=box,
                attributes=classify_object_colors(image, box, [item.color]),
            )
            for index, item in enumerate(scene.items)
            for box in [Box.of(*item.box)]
        ]
        findings = check_layout(spec, Layout(width=IMAGE_SIDE, height=IMAGE_SIDE, things=objects))
        required_counts = Counter()
        for requirement in spec.objects:
            required_counts[requirement.noun] += requirement.at_least
        is_negation_only = NEGATION_ONLY.fullmatch(spec.prompt)
        expected_counts = Counter([] if is_negation_only else [item.noun for item in scene.items])
        for noun in NOUNS:
            assert required_counts[noun] == expected_counts[noun], spec
        assert findings or not (scene.items or is_negation_only), spec
        assert all(finding.status != "unmet" for finding in findings), (spec.prompt, findings)


def test_builtin_model_is_small_and_has_no_pickles():
    files = [file for file in BUILTIN_MODEL_DIRECTORY.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 25_000_000
    assert {file.suffix for file in files} <= {".json", ".safetensors", ".md"}


def test_model_config_equals_shipped_redraft_json():
    shipped_config = json.loads((BUILTIN_MODEL_DIRECTORY / "redraft.json").read_text())
    assert shipped_config == json.loads(json.dumps(MODEL_CONFIG))
