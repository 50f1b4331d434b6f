"""Inputs that are easily misread without a word. Each is 24 frames of a texture that pans by 2 px, 10 a second."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image

from ownflow.app.sources import Sizing, parse_source
from ownflow.app.sources.opening import count_pictures, read_pictures
from tests.rigs.rtsp import ffmpeg

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 18), np.uint8), (144, 72))
TEXTURE = cv2.normalize(TEXTURE, None, 0, 255, cv2.NORM_MINMAX)
PAN = [TEXTURE[:, 2 * n : 2 * n + 96] for n in range(24)]


def read(path):
    warnings = []
    frames = [picture.frame(Sizing()) for picture in read_pictures(parse_source(str(path)), Sizing(), warnings.append)]
    assert not warnings
    return frames


def save(folder, images, names=None, suffix=".png"):
    for name, image in zip(names or range(len(images)), images, strict=True):
        assert cv2.imwrite(str(folder / f"{name}{suffix}"), image)
    return folder


def film(folder, name, encoding, images=PAN):
    ffmpeg("-r 10 -i", save(folder, images) / "%d.png", encoding, folder / name)
    return folder / name


def error(frames):
    return np.abs(np.stack([frame.rgb[..., 1] for frame in frames]) - np.float32(PAN)).mean((1, 2)).max()


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("a.avi", "-c:v libx264"),
        ("a.avi", "-c:v mpeg4 -bf 2 -q:v 2"),
        ("a.asf", "-c:v libx264"),
        ("a.mpg", "-c:v libx264"),
        ("a.ts", "-c:v libx264 -output_ts_offset 95442"),  # Its clock wraps.
    ],
)
def test_reordered_frames_keep_their_times(tmp_path, name, encoding):
    frames = read(film(tmp_path, name, f"{encoding} -pix_fmt yuv420p"))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(24) / 10) and error(frames) < 6


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts", "a.avi"])
@pytest.mark.parametrize("gap", [5, 60])
def test_a_gap_keeps_its_length_and_is_a_cut(tmp_path, name, gap):
    encoding = f"-vf setpts=PTS+gte(N\\,12)*{gap}/TB -fps_mode passthrough -c:v libx264 -pix_fmt yuv420p"
    frames = read(film(tmp_path, name, encoding))
    assert [frame.time for frame in frames] == pytest.approx([n / 10 + gap * (n >= 12) for n in range(24)])
    assert [index for index, frame in enumerate(frames) if frame.cut] == [0, 12]
    assert count_pictures(parse_source(str(tmp_path / name))) == 24


def test_an_animation_is_not_taken_for_its_still(tmp_path):
    first, *rest = map(Image.fromarray, PAN)
    first.save(tmp_path / "a.avif", save_all=True, append_images=rest, duration=100, speed=10)
    assert error(read(tmp_path / "a.avif")) < 6


@pytest.mark.parametrize(
    "name",
    [
        lambda n: repr(1700000000 + n / 20),
        lambda n: f"t_{n / 4:g}s",
        lambda n: f"{9.9 + n / 100:.3f}",
        lambda n: f"{9.5 + n / 20:g}".replace(".", ","),
        lambda n: f"t={(n - 10) / 20}",
        lambda n: f"img-{n}",
        lambda n: f"shot1.{n}",
        lambda n: f"2027.1.{n + 1}",
        lambda n: f"{n // 12}.{n % 12:02}",
    ],
)
def test_numbers_in_names_sort_as_decimals_or_as_counters(tmp_path, name):
    assert error(read(save(tmp_path, PAN, [name(n) for n in range(24)]))) == 0


@pytest.mark.parametrize(
    ("suffix", "convert"),
    [
        (".png", lambda v: np.uint16(3000 + 400 * v)),
        (".pgm", lambda v: np.uint16(3000 + 400 * v)),
        (".png", lambda v: np.uint16(np.dstack([4095 * v] * 3))),
        (".png", lambda v: np.uint16(65535 * v)),
        (".tif", lambda v: np.uint16(3000 + 400 * v)),
        (".tif", lambda v: np.int16(400 * v - 200)),
        (".tif", lambda v: np.float32(45 * v - 5)),
        (".tif", lambda v: np.float32(np.dstack([v] * 3))),
        (".tif", lambda v: 300 + v),
    ],
)
def test_deep_images_have_full_contrast(tmp_path, suffix, convert):
    assert error(read(save(tmp_path, [convert(image / 255) for image in PAN], suffix=suffix))) < 5


@pytest.mark.parametrize("form", ["folder", "video", "pages"])
def test_one_range_serves_a_whole_thermal_recording(tmp_path, form):
    images = [np.uint16(3000 + image / 255 * 400) for image in PAN]
    for image in images:
        image[5, 5], image[9, 9] = 0, 65535
    for image in images[12:]:
        image[60:, :12] = 3800
    cv2.imwritemulti(str(tmp_path / "pages") + ".tiff", images)
    (tmp_path / "folder").mkdir()
    video = film(tmp_path / "folder", "a.mkv", "-c:v ffv1", images)
    frames = read({"folder": tmp_path / "folder", "video": video, "pages": tmp_path / "pages.tiff"}[form])
    assert all(np.array_equal(a.rgb[10:60, 2:], b.rgb[10:60, :-2]) for a, b in pairwise(frames))
    assert frames[-1].rgb[65, 5, 0] == 255 and 100 < np.ptp(frames[0].rgb[10:]) < 140


def test_values_that_are_not_finite_do_not_set_the_range(tmp_path):
    images = [np.float32(image) + 20 for image in PAN]
    for image in images:
        image[:2, :2], image[70:, :2] = np.nan, np.inf
    assert error(read(save(tmp_path, images, suffix=".tif"))) < 5


@pytest.mark.parametrize("form", ["png", "16 bits", "grey", "tiff", "webp", "a.mov", "a.webm"])
def test_pixels_under_no_opacity_are_not_seen(tmp_path, form):
    alpha = np.tile(np.uint8(255) * (np.arange(96) >= 48), (72, 1))
    images = [np.dstack([image] * 3 + [alpha]) for image in PAN]
    if form.startswith("a."):
        frames = read(film(tmp_path, form, "-c:v qtrle" if form == "a.mov" else "-c:v libvpx-vp9 -lossless 1", images))
    elif form == "16 bits":
        frames = read(save(tmp_path, [257 * np.uint16(image) for image in images]))
    else:
        for index, image in enumerate(images):
            name = f"{index}.{form.replace('grey', 'png')}"
            Image.fromarray(image[..., 2:] if form == "grey" else image).save(
                tmp_path / name, lossless=True, exact=True
            )
        frames = read(tmp_path)
    seen = np.stack([frame.rgb[..., 1] for frame in frames])
    assert seen[..., :48].max() == 0 and np.abs(seen - np.float32(PAN))[..., 48:].mean() < 2


@pytest.mark.parametrize("name", ["a.TIF", "a.png", "a.webp"])
@pytest.mark.parametrize("in_folder", [False, True])
def test_every_page_is_a_frame(tmp_path, name, in_folder):
    first, *rest = map(Image.fromarray, PAN)
    first.save(tmp_path / name, save_all=True, append_images=rest, lossless=True, duration=100)
    frames = read(tmp_path if in_folder else tmp_path / name)
    assert len(frames) == 24 and error(frames) < 1
    assert [frame.cut for frame in frames] == [True] + [False] * 23


def test_a_truncated_tiff_gives_its_whole_pages_and_says_so(tmp_path):
    first, *rest = map(Image.fromarray, PAN)
    first.save(path := tmp_path / "a.tif", save_all=True, append_images=rest)
    spec, warnings = parse_source(str(path)), []
    assert count_pictures(spec) == 24
    path.write_bytes(path.read_bytes()[: 12 * 7200])
    assert 10 < len(list(read_pictures(spec, Sizing(), warnings.append))) < 14
    assert "left out the rest of a.tif" in warnings[0]
