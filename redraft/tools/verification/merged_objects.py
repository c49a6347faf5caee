"""Reports a selected object whose box may contain a second one, which its edit changes too."""

from collections.abc import Sequence

from redraft.scene.categories import ANIMATE_CLASSES, VEHICLE_CLASSES
from redraft.scene.findings import PRIOR_PROBABILITY, Finding
from redraft.scene.layout import Layout
from redraft.scene.operations import Operation

# For other classes, a nested detection is usually a part, such as a clock's face or a torso.
GROUPED_CLASSES = (ANIMATE_CLASSES | VEHICLE_CLASSES) - {"person"}
MIN_CONTAINMENT_RATIO = 0.75
MAX_AREA_RATIO = 0.7  # A larger nested box is a duplicate detection.


def find_merged_objects(layout: Layout, operations: Sequence[Operation]) -> list[Finding]:
    """Return an `uncertain` finding for each such object. `layout` precedes `operations`."""
    targets = [operation.before for operation in operations if operation.before]
    doubtful = [each for each in layout.things if not each.is_confident]
    return [
        Finding.from_probability(
            f"edit only {target.label}",
            "side_effect",
            PRIOR_PROBABILITY,
            f"The box of {target.label} may contain a second {target.noun}, which changed too.",
            [target],
            key=f"merged.{target.id}",
        )
        for target in targets
        if target.is_user_selected and not target.has_user_mask and target.noun in GROUPED_CLASSES
        if any(
            other.noun == target.noun
            and other.box.compute_containment_ratio(target.box) > MIN_CONTAINMENT_RATIO
            and other.box.area < MAX_AREA_RATIO * target.box.area
            for other in doubtful
        )
    ]
