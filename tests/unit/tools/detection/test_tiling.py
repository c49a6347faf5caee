import pytest
from PIL import Image

from redraft.scene.box import Box
from redraft.tools.detection.tiling import MAX_TILES, merge_tiles, plan_tiles
from redraft.tools.roles import Detection

LARGE_DOG = Detection("dog", Box.of(100, 100, 900, 900), 0.9)
SMALL_DOG = Detection("dog", Box.of(100, 100, 150, 150), 0.9)


@pytest.mark.parametrize("size_wh", [(1300, 500), (4500, 500), (300, 2700), (60_000, 40)])
def test_plan_tiles_covers_a_long_image_within_the_limit(size_wh):
    tiles = plan_tiles(size_wh, ["dog"], [])
    coverage = Image.new("1", size_wh)
    for tile in tiles:
        coverage.paste(1, tile.pixel_xyxy)
    assert 2 <= len(tiles) <= MAX_TILES and coverage.getextrema()[0]
    assert Box.from_union(tiles) == Box.of(0, 0, *size_wh)


@pytest.mark.parametrize(
    ("size_wh", "detections", "expected_count"),
    [
        ((1024, 1024), [], 0),
        ((1, 3000), [], 0),
        ((3000, 2000), [LARGE_DOG], 0),
        ((3000, 2000), [SMALL_DOG], 4),
        ((3000, 2000), [], 4),
    ],
)
def test_plan_tiles_returns_a_grid_only_if_small_objects_are_possible(
    size_wh, detections, expected_count
):
    assert len(plan_tiles(size_wh, ["dog"], detections)) == expected_count


def test_merge_tiles_keeps_one_whole_box_for_each_object():
    whole, second = (Detection("dog", Box.of(x, 20, x + 80, 80), 0.8) for x in (130, 20))
    truncated = Detection("dog", Box.of(130, 20, 160, 80), 0.99)
    weak = whole._replace(score=0.2)
    tiles = {Box.of(0, 0, 160, 100): [truncated, second], Box.of(110, 0, 270, 100): [whole]}
    assert set(merge_tiles([weak], tiles, Box.of(0, 0, 270, 100))) == {whole, second}
