"""The real command line with fake backends, for tests that run it in a subprocess."""

import time

from redraft.tools.meter import check_limits
from redraft.tools.presets import PRESETS
from tests.support.fake_backends import FixedJudge, ShapeDetector, ShapeSegmenter
from tests.support.synthetic_images import draw_apples

ENDLESS_SEED = 99


class ThreeApplesGenerator:
    """With ENDLESS_SEED, every generation after the first blocks until the run is stopped."""

    def generate(self, drawing):
        while drawing.seed % 1_000_003 == ENDLESS_SEED and drawing.seed != ENDLESS_SEED:
            check_limits()
            time.sleep(0.02)
        return draw_apples(3)


FAKE_BACKENDS = {
    "generator": ThreeApplesGenerator(),
    "editor": "pixel",
    "detector": ShapeDetector(),
    "segmenter": ShapeSegmenter(),
    "scorer": "none",
    "ocr": "none",
    "judge": FixedJudge(),
}


if __name__ == "__main__":
    from redraft.interfaces.cli import main

    PRESETS["light"] |= FAKE_BACKENDS
    main()
