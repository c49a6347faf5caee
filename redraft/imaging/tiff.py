"""Reads what Pillow does not from a TIFF: 16-bit and floating-point samples, and page metadata."""

import numpy as np
from PIL.ExifTags import Base
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage

from redraft.imaging.metadata import Metadata, has_block_location, normalize_dpi
from redraft.imaging.samples import MAX_LEVEL, Samples, apply_orientation, convert_to_uint16

METADATA_BLOCK_TAGS = (Base.XMLPacket, Base.IPTCNAA, Base.ImageResources)
COLOR_CHANNEL_COUNTS = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.RGB: 3}


def count_pages(tiff: TiffFile) -> int:
    """Count the pages, excluding thumbnails and pyramid levels."""
    return sum(not page.aspage().is_reduced for page in tiff.pages)


def has_tiff_location(tiff: TiffFile) -> bool:
    return any(_has_page_location(page.aspage()) for page in tiff.pages)


def _has_page_location(page: TiffPage) -> bool:
    blocks = [page.tags.valueof(tag, b"") for tag in METADATA_BLOCK_TAGS]
    return Base.GPSInfo in page.tags or any(
        has_block_location(block.encode() if isinstance(block, str) else bytes(block))
        for block in blocks
    )


def is_high_depth(page: TiffPage) -> bool:
    return np.max(page.bitspersample) > 8 and page.photometric in COLOR_CHANNEL_COUNTS


def read_tiff_metadata(page: TiffPage) -> Metadata:
    dpi = None if page.resolutionunit == RESUNIT.NONE else page.get_resolution(RESUNIT.INCH)
    return Metadata(dpi=normalize_dpi(dpi, page.tags.valueof(Base.Orientation, 1)))


def read_tiff_samples(page: TiffPage) -> Samples:
    """Read the upright samples of a page for which `is_high_depth` holds."""
    # The axes are: separate channels, depth, height, width, interleaved channels.
    planes = page.asarray(squeeze=False)[:, 0]
    levels = np.concatenate(list(planes), axis=2)
    if page.bitspersample < 16:
        levels = levels << (16 - page.bitspersample)
    color_count = COLOR_CHANNEL_COUNTS[PHOTOMETRIC(page.photometric)]
    color = convert_to_uint16(levels[..., :color_count])
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        color = MAX_LEVEL - color
    if levels.shape[2] > color_count and EXTRASAMPLE.UNSPECIFIED not in page.extrasamples[:1]:
        alpha = convert_to_uint16(levels[..., color_count, None])
        if EXTRASAMPLE.ASSOCALPHA in page.extrasamples[:1]:
            straight = color.astype(np.uint32) * MAX_LEVEL // np.maximum(alpha, 1)
            color = straight.clip(0, MAX_LEVEL).astype(np.uint16)
        color = np.dstack([color, alpha])
    orientation = page.tags.valueof(Base.Orientation, 1)
    return Samples(apply_orientation(color, orientation), page.iccprofile)
