"""A slow, literal reading of both papers in float64, which the `paper` profile is held to.

It shares no code with the package, and takes an image at the size it comes in. Equation numbers
are paper B's. `extract(path)` is also the baseline that extraction speed is measured against.
"""

from typing import NamedTuple

import numpy as np
import pywt
from PIL import Image
from scipy import ndimage, signal


class Description(NamedTuple):
    boxes: list  # x, y, width, height of each region, largest first
    weights: np.ndarray  # (R,)
    regions: np.ndarray  # (R, 16)
    vector: np.ndarray  # (1216,)


def extract(image, wavelet="haar", intensity_model="principal"):
    """Describe a path, or an RGB uint8 array, by both papers."""
    if not isinstance(image, np.ndarray):
        with Image.open(image) as opened:
            image = np.asarray(opened.convert("RGB"))
    rgb = image.astype(float)
    hsv = to_hsv(rgb)
    boxes = find_rois(hsv[..., 2] * 255, wavelet) or [(0, 0, rgb.shape[1], rgb.shape[0])]
    areas = np.array([width * height for _, _, width, height in boxes])
    regions = np.array([describe_region(hsv, box, wavelet) for box in boxes])
    return Description(boxes, areas / areas.sum(), regions, attention_vector(rgb / 255, intensity_model))


# Paper A: Wang, Yang and Hu, 2006


def to_hsv(rgb):
    r, g, b = np.moveaxis(rgb, 2, 0)
    value = np.maximum(np.maximum(r, g), b)
    chroma = value - np.minimum(np.minimum(r, g), b)
    safe = np.where(chroma > 0, chroma, 1)
    sixths = np.select([value == r, value == g], [(g - b) / safe, 2 + (b - r) / safe], 4 + (r - g) / safe)
    return np.dstack([sixths / 6 % 1, chroma / np.where(value > 0, value, 1), value / 255])


def block_variance(value, wavelet):
    rows, columns = value.shape[0] // 4, value.shape[1] // 4
    _, details = pywt.dwt2(value[: 4 * rows, : 4 * columns], wavelet, mode="periodization")
    return np.mean([np.abs(band).reshape(rows, 2, columns, 2).var(axis=(1, 3)) for band in details], axis=0)


def two_means(values):
    low, high = values.min(), values.max()
    higher = np.zeros(values.shape, bool)
    while high - low > 1e-9:
        nearer_high = np.abs(values - high) < np.abs(values - low)
        if (nearer_high == higher).all():
            break
        higher = nearer_high
        low, high = values[~higher].mean(), values[higher].mean()
    return higher


def find_rois(value, wavelet):
    groups, _ = ndimage.label(two_means(block_variance(value, wavelet)), structure=np.ones((3, 3)))
    boxes = [
        (4 * xs.start, 4 * ys.start, 4 * (xs.stop - xs.start), 4 * (ys.stop - ys.start))
        for ys, xs in ndimage.find_objects(groups)
    ]
    large = [box for box in boxes if box[2] * box[3] > 0.02 * value.size]
    return sorted(large, key=lambda box: (-box[2] * box[3], box[1], box[0]))


def describe_region(hsv, box, wavelet):
    x, y, width, height = box
    region = hsv[y : y + height, x : x + width]
    color = [moment(region[..., channel]) for channel in range(3) for moment in (np.mean, np.std)]
    texture, low = [], region[..., 2] * 255
    for _ in range(2):
        low, details = pywt.dwt2(low, wavelet, mode="periodization")
        texture += [np.log(1 + np.mean(band**2)) / np.log(1 + 1020**2) for band in (low, *details)]
    return [*color, *texture, (x + width / 2) / hsv.shape[1], (y + height / 2) / hsv.shape[0]]


def region_similarity(a, b):
    squares = (a - b) ** 2
    color = np.exp(-squares[:6].sum() / (6 * (1 / 6) ** 2))
    texture = np.exp(-squares[6:14].sum() / (7 * (1 / 7) ** 2))
    position = np.exp(-squares[14:].sum() / (2 * (1 / 2) ** 2))
    return (color + texture + position) / 3


def region_score(query, image):
    return sum(
        weight * max(region_similarity(region, other) for other in image.regions)
        for weight, region in zip(query.weights, query.regions, strict=True)
    )


# Paper B: Huang and Jin, 2011


def intensity(rgb, model):
    pixels = rgb.reshape(-1, 3) - rgb.reshape(-1, 3).mean(axis=0)
    if model == "principal":
        axis = np.linalg.eigh(pixels.T @ pixels)[1][:, -1]
        axis = axis if axis.sum() > 0 else -axis
    else:
        axis = {"mean": [1 / 3, 1 / 3, 1 / 3], "luma": [0.299, 0.587, 0.114]}[model]
    return (pixels @ axis).reshape(rgb.shape[:2])


def pyramid(plane, levels=9):
    kernel = np.array([1, 4, 6, 4, 1]) / 16
    planes = [plane]
    for _ in range(levels - 1):
        plane = ndimage.correlate1d(plane, kernel, axis=0, mode="mirror")[::2]
        plane = ndimage.correlate1d(plane, kernel, axis=1, mode="mirror")[:, ::2]
        planes.append(plane)
    return planes


def enlarge(plane, shape):
    """Bilinear, with pixel centres at half-integers."""
    for size in shape:
        positions = np.clip((np.arange(size) + 0.5) * len(plane) / size - 0.5, 0, len(plane) - 1)
        before, share = positions.astype(int), (positions % 1)[:, None]
        plane = (plane[before] * (1 - share) + plane[np.minimum(before + 1, len(plane) - 1)] * share).T
    return plane


def gabor_magnitude(plane, degrees):
    y, x = np.mgrid[-4:5, -4:5]
    envelope = np.exp(-(x**2 + y**2) / (2 * 2.0**2))
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    kernel = envelope / np.sqrt(np.sum(envelope**2)) * np.exp(2j * np.pi * along / 4)
    return np.abs(signal.fftconvolve(np.pad(plane, 4, mode="reflect"), kernel, mode="valid"))


def coarseness(plane):
    padded, differences = np.pad(plane, 32, mode="reflect"), []

    def shifted(array, dx, dy):
        return array[32 + dy : 32 + dy + plane.shape[0], 32 + dx : 32 + dx + plane.shape[1]]

    for n in range(6):
        means, step = ndimage.uniform_filter(padded, 2**n), max(2**n // 2, 1)  # (10)
        horizontal = np.abs(shifted(means, step, 0) - shifted(means, -step, 0))  # (11)
        vertical = np.abs(shifted(means, 0, step) - shifted(means, 0, -step))  # (12)
        differences.append(np.maximum(horizontal, vertical))  # (13)
    return np.max(differences, axis=0)


def attention_maps(rgb, intensity_model="principal"):
    r, g, b = np.moveaxis(rgb, 2, 0)
    grey = pyramid(intensity(rgb, intensity_model))
    channels = (r - (g + b) / 2, g - (r + b) / 2, b - (r + g) / 2, (r + g) / 2 - np.abs(r - g) / 2 - b)
    red, green, blue, yellow = (pyramid(np.maximum(channel, 0)) for channel in channels)
    scales = [(c, c + delta) for c in (1, 3, 4) for delta in (3, 4)]

    def across_scales(centre, surround):
        return np.abs(centre - enlarge(surround, centre.shape))

    return [
        *(across_scales(grey[c], grey[s]) for c, s in scales),  # (2)
        *(across_scales(red[c] - green[c], green[s] - red[s]) for c, s in scales),  # (3)
        *(across_scales(blue[c] - yellow[c], yellow[s] - blue[s]) for c, s in scales),  # (4)
        *(gabor_magnitude(grey[level], degrees) for level in range(4) for degrees in (0, 45, 90, 135)),
        *pyramid(coarseness(grey[0]), 4),
    ]


def attention_vector(rgb, intensity_model="principal"):
    means, deviations = [], []
    for plane in attention_maps(rgb, intensity_model):
        height, width = plane.shape
        for row, column in np.ndindex(4, 4):
            rows = slice(row * height // 4, (row + 1) * height // 4)
            cell = plane[rows, column * width // 4 : (column + 1) * width // 4]
            means.append(cell.mean())  # (14)
            deviations.append(cell.std())  # (15)
    return np.array(means + deviations)


def attention_distance(query, image):
    difference = query.vector - image.vector
    return 0.35 * np.linalg.norm(difference[:608]) + 0.65 * np.linalg.norm(difference[608:])  # (16)
