import numpy as np
import pytest
from PIL import Image
from skimage import data

from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.presets import SCORER_MODEL
from redraft.tools.siglip import SiglipScorer, get_precomputed_path
from redraft.tools.verification.scorer_claims import DISTRACTOR_CAPTIONS


def test_get_precomputed_path_has_every_distractor_caption():
    with np.load(get_precomputed_path(SCORER_MODEL)) as arrays:
        assert arrays["texts"].tolist() == list(DISTRACTOR_CAPTIONS.values())


@pytest.mark.models
def test_score_texts_recognizes_a_cat_and_embeds_the_image_once():
    scorer, image = SiglipScorer(SCORER_MODEL), Image.fromarray(data.chelsea())
    # Only the lowercase captions are precomputed.
    texts = ["a photo of a cat", "A photo of a cat", "a photo of a dog"]
    with track_usage(UsageTracker()) as tracker:
        (precomputed, embedded, distractor), _ = scorer.score_texts([image, image.copy()], texts)
        quality = scorer.score_quality(image)
    assert precomputed == pytest.approx(embedded, abs=0.5) and precomputed > distractor + 3
    assert tracker.cost.scorer_passes <= 1 and -5 < quality < 5
