"""An LRU cache of values computed from images, keyed by pixel content."""

from collections import OrderedDict
from collections.abc import Callable
from hashlib import sha256
from threading import Lock

from PIL.Image import Image


class ImageCache[T]:
    """Caches `compute` for the last `size` distinct images. Calls are serialized by a lock."""

    def __init__(self, compute: Callable[[Image], T], size: int) -> None:
        self._compute, self._max_entries = compute, size
        self._entries: OrderedDict[tuple[tuple[int, int], bytes], T] = OrderedDict()
        self._lock = Lock()

    def __call__(self, image: Image) -> T:
        key = image.size, sha256(image.tobytes()).digest()
        with self._lock:
            if key not in self._entries:
                self._entries[key] = self._compute(image)
                if len(self._entries) > self._max_entries:
                    self._entries.popitem(last=False)
            self._entries.move_to_end(key)
            return self._entries[key]
