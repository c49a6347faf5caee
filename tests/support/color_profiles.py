"""ICC profiles for tests of image metadata."""

from PIL import ImageCms

RGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
