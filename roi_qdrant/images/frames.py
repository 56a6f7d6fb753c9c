"""Files that hold several pictures: the pages of a TIFF, and the frame that stands for an animation."""

from contextlib import suppress
from itertools import islice

from PIL import Image, ImageSequence, ImageStat

from roi_qdrant.errors import ImageError, ImageTooLargeError
from roi_qdrant.images.color import to_eight_bits, to_srgb

MAX_PAGES = 5000

_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
_MOST_FRAMES, _MOST_PIXELS = 300, 100_000_000  # that are looked through
_FADED = 0.6  # of the contrast of the clearest frame
_SUBFILE_TAG, _PREVIEW_OR_MASK = 254, 0b101


def page_frames(image: Image.Image, most: int = MAX_PAGES + 1) -> list[int]:
    """The frame of each page, as far as the first `most`. Previews and masks are not pages."""
    if image.format != "TIFF":
        return [0]
    frames = [0]
    with suppress(Exception):  # a broken link to the next page ends the file
        for frame in range(1, 4 * MAX_PAGES):
            if len(frames) == most:
                break
            image.seek(frame)
            if not image.getexif().get(_SUBFILE_TAG, 0) & _PREVIEW_OR_MASK:
                frames.append(frame)
    if len(frames) > MAX_PAGES:
        raise ImageTooLargeError(f"it is past the limit of {MAX_PAGES:,} pages")
    return frames


def turn_to(image: Image.Image, page: int) -> int:
    """Returns the page's frame."""
    frames = page_frames(image, page)
    if not 1 <= page <= len(frames):
        raise ImageError(f"it has no page {page}")
    image.seek(frames[page - 1])
    return frames[page - 1]


def telling_frame(image: Image.Image) -> Image.Image:
    """An animation's first frame, or its clearest if it fades in."""
    if image.format not in _ANIMATED or not getattr(image, "is_animated", False):
        return image
    first = clearest = image.copy()
    opening = most = _contrast(first)
    count = min(_MOST_FRAMES, _MOST_PIXELS // (image.width * image.height))
    with suppress(Exception):  # damage further on is no reason to lose the frames before it
        for frame in islice(ImageSequence.Iterator(image), 1, count):
            if (contrast := _contrast(frame)) > most:
                clearest, most = frame.copy(), contrast
    return clearest if opening < _FADED * most else first


def _contrast(frame: Image.Image) -> float:
    glance = to_srgb(to_eight_bits(frame.resize((48, 48), Image.Resampling.NEAREST)), None)
    return sum(ImageStat.Stat(Image.fromarray(glance)).stddev)
