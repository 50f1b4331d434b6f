"""Files and folders read as a player shows them. The player is the ffmpeg program."""

import subprocess
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from ownflow.app.errors import UserError
from ownflow.app.sources import Sizing, parse_source
from ownflow.app.sources.opening import check_source, count_pictures, read_pictures
from tests.rigs.rtsp import H264, H265, ffmpeg, make_clip

PATTERN = "-f lavfi -i testsrc2=size=160x120:rate=20:duration=0.5"


def read(path, sizing=Sizing()):  # noqa: B008
    warnings = []
    pictures = read_pictures(parse_source(str(path)), sizing, warnings.append)
    return [picture.frame(sizing) for picture in pictures], warnings


def as_played(path, size):
    scale = [
        "-vf",
        "scale={}:{}:flags=area+full_chroma_int+accurate_rnd".format(*size),
        "-fps_mode",
        "passthrough",
    ]
    command = ["ffmpeg", "-i", path, *scale, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = subprocess.run(command, check=True, capture_output=True).stdout
    return np.frombuffer(pixels, np.uint8).reshape(-1, size[1], size[0], 3)


def distance(frames, played):
    """Blurred, since players differ by half a pixel on where they put the colour."""
    errors = np.stack([frame.rgb for frame in frames]).astype(np.float32) - played
    return np.abs([cv2.blur(error, (9, 9)) for error in errors]).mean()


@pytest.mark.parametrize(
    ("name", "encoding", "size"),
    [
        ("odd.mkv", "-vf scale=161:121 -c:v libx264 -pix_fmt yuv444p", (161, 121)),
        ("grey.mkv", "-c:v ffv1 -pix_fmt gray", (160, 120)),
        ("ten bit.mp4", f"{H265} -pix_fmt yuv420p10le", (160, 120)),
        ("vp9.webm", "-c:v libvpx-vp9 -deadline realtime", (160, 120)),
        ("av1.mkv", "-c:v libaom-av1 -cpu-used 8 -usage realtime", (160, 120)),
        ("reordered.mp4", "-c:v libx264 -bf 3", (160, 120)),
        ("bare.h264", H264, (160, 120)),
        ("moving.gif", "", (160, 120)),
        ("full range.avi", "-c:v mjpeg -q:v 2", (160, 120)),
        ("bt709.mp4", f"{H264} -colorspace bt709", (160, 120)),
        ("late start.ts", f"{H264} -output_ts_offset 500", (160, 120)),
        ("audio first.mkv", f"-f lavfi -i sine=duration=2 -map 1:a -map 0:v {H264} -c:a aac", (160, 120)),
        ("latin-1 title.avi", f"{H264} -metadata title=Caf\udce9 -metadata:s:v title=\udcff", (160, 120)),
        ("wide pixels.mp4", f"-vf setsar=3/2 {H264}", (240, 120)),
        ("rtsp: Café 12:30 100%d.MP4", H264, (160, 120)),
    ],
)
def test_a_file_reads_as_a_player_shows_it(tmp_path, monkeypatch, name, encoding, size):
    ffmpeg(PATTERN, encoding, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    frames, warnings = read(name)
    assert [frame.source_size for frame in frames] == [size] * 10
    assert distance(frames, as_played(tmp_path / name, size)) < 3
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 20, abs=0.002)
    assert [frame.cut for frame in frames] == [True] + [False] * 9
    assert not warnings and not any(frame.damaged for frame in frames)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_metadata_is_applied(tmp_path, degrees):
    plain, turned = make_clip(tmp_path / "plain.mp4", seconds=0.1), tmp_path / "turned.mp4"
    with av.open(plain) as source, av.open(turned, "w") as copy:
        stream = copy.add_stream("libx264", 30, width=160, height=120)
        stream.set_display_rotation(degrees)
        copy.mux([packet for frame in [*source.decode(), None] for packet in stream.encode(frame)])
    size = (160, 120) if degrees == 180 else (120, 160)
    frames, _ = read(turned)
    assert frames[0].source_size == size
    assert distance(frames, as_played(turned, size)) < 6


def test_interlaced_video_shows_no_combing(tmp_path):
    bar = "color=black:160x240:50:0.4[a];color=white:16x240:50:0.4[b];[a][b]overlay=x=t*400"
    ffmpeg(f"-f lavfi -i {bar},interlace -c:v mpeg2video -q:v 1 -flags +ildct+ilme", tmp_path / "tv.mpg")
    combing = lambda pictures: np.abs(np.diff(np.array(pictures, float), axis=1)).mean()  # noqa: E731
    assert combing(as_played(tmp_path / "tv.mpg", (160, 240))) > 10
    for size in [(160, 240), (80, 120)]:
        assert combing([frame.rgb for frame in read(tmp_path / "tv.mpg", Sizing(size))[0]]) < 1


def test_hdr_video_is_not_washed_out(tmp_path):
    plain = make_clip(tmp_path / "plain.mp4", seconds=0.1)
    to_pq = "zscale=tin=iec61966-2-1:pin=709:min=170m:t=smpte2084:p=2020:m=2020_ncl:npl=203,format=yuv420p10le"
    ffmpeg("-i", plain, f"-vf {to_pq} {H265}", tmp_path / "hdr.mp4")
    original, unmapped = (as_played(tmp_path / name, (160, 120)) for name in ("plain.mp4", "hdr.mp4"))
    assert distance(read(tmp_path / "hdr.mp4")[0], original) < np.abs(unmapped - 1.0 * original).mean() / 3


def test_a_variable_rate_gives_true_times(tmp_path):
    ffmpeg(PATTERN, f"-vf select=not(between(n\\,2\\,6)) -fps_mode vfr {H264}", tmp_path / "uneven.mp4")
    frames, _ = read(tmp_path / "uneven.mp4")
    assert [frame.time for frame in frames] == pytest.approx([0, 0.05, 0.35, 0.4, 0.45])


@pytest.mark.parametrize("second", [("96x72", H264), ("160x120", f"{H264} -pix_fmt yuv444p")])
def test_a_new_size_or_pixel_format_is_a_cut(tmp_path, second):
    parts = [
        make_clip(tmp_path / "a.ts", seconds=0.2),
        make_clip(tmp_path / "b.ts", second[0], 0.2, 30, second[1]),
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames, _ = read(tmp_path / "joined.ts", Sizing((64, 64)))
    assert [index for index, frame in enumerate(frames) if frame.cut] == [0, 6]
    assert np.diff([frame.time for frame in frames]) == pytest.approx([1 / 30] * 11, abs=1e-3)


@pytest.mark.parametrize(("name", "muxing"), [("cut.mp4", "-movflags faststart"), ("cut.mkv", ""), ("cut.avi", "")])
def test_a_truncated_file_gives_what_it_has_and_says_so(tmp_path, name, muxing):
    clip = make_clip(tmp_path / name, encoding=f"{H264} {muxing}")
    whole, warnings = read(clip)
    assert not warnings and count_pictures(parse_source(str(clip))) == len(whole) == 60
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    frames, warnings = read(clip)
    assert 20 < len(frames) < 40
    assert all(np.array_equal(a.rgb, b.rgb) for a, b in zip(frames, whole, strict=False) if not a.damaged)
    assert f"{name} is truncated" in warnings[0]


@pytest.mark.parametrize(
    "encoding",
    [H264, H265, "-c:v libx264 -g 15 -bf 2", f"{H264} -intra-refresh 1"],
    ids=["H.264", "H.265", "reordered", "refreshed in bands"],
)
def test_after_a_late_join_or_a_lost_packet_no_wrong_picture_passes_as_good(tmp_path, encoding):
    clip = make_clip(tmp_path / "clip.ts", "320x240", 2, encoding=encoding)
    truth = {frame.rgb.tobytes() for frame in read(clip)[0]}
    with av.open(clip) as container:
        starts, data = [packet.pos for packet in container.demux()], clip.read_bytes()
    losses = [(starts[0], starts[5])] + [(starts[n] + 188, starts[n] + 376) for n in (15, 16, 20)]
    for first, last in losses:
        clip.write_bytes(data[:first] + data[last:])
        frames, _ = read(clip)
        good = [frame for frame in frames if not frame.damaged]
        assert 15 <= len(good) < 60
        assert [frame.rgb.tobytes() in truth for frame in good] == [True] * len(good)
        assert all(frame.cut for before, frame in pairwise(frames) if before.damaged and not frame.damaged)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("song.m4a", lambda p: ffmpeg("-f lavfi -i sine=duration=0.2", p), "holds no video"),
        (
            "cover.mp3",
            lambda p: ffmpeg("-f lavfi -i sine=d=0.2 -f lavfi -i color=d=0.04 -map 0 -map 1", p),
            "no video",
        ),
        ("notes.txt", lambda p: p.write_text("a line of text\n" * 500), "no video"),
        ("empty.mp4", lambda p: p.touch(), "not a video"),
        ("unfinished.mp4", lambda p: p.write_bytes(make_clip(p).read_bytes()[:9000]), "before its index"),
        ("photos", lambda p: p.mkdir(), "holds no images"),
    ],
)
def test_a_file_with_no_video_gets_one_line(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(UserError, match=cause) as refusal:
        check_source(parse_source(str(tmp_path / name)))
    assert name in str(refusal.value) and "\n" not in str(refusal.value)


def test_8k_passes_and_more_than_the_limit_is_refused(tmp_path):
    ffmpeg("-f lavfi -i color=red:7680x4320:d=0.04", H264, tmp_path / "8k.mp4")
    (frame,), _ = read(tmp_path / "8k.mp4")
    assert (frame.source_size, frame.rgb.shape) == ((7680, 4320), (208, 368, 3))
    assert frame.rgb.mean((0, 1)) == pytest.approx([255, 0, 0], abs=4)
    ffmpeg("-f lavfi -i color=red:8400x8400:d=0.04 -c:v mjpeg", tmp_path / "huge.mkv")
    with pytest.raises(UserError, match="8192x8192"):
        read(tmp_path / "huge.mkv")


def test_a_folder_sorts_by_number_and_leaves_out_what_is_no_image(tmp_path):
    names = ["f1.png", "F2.JPG", "f3.bmp", "f9.tiff", "f10.webp", "f11.ppm", "f100.jpeg"]
    for shade, name in enumerate(names):
        cv2.imwrite(str(tmp_path / name), np.full((80, 100, 3), (0, 0, 30 * shade), np.uint8))
    (tmp_path / "f1.png").rename(tmp_path / "f1 é.jpg")
    for litter in ("f4.png", "._f5.png", "Thumbs.db"):
        (tmp_path / litter).write_text("not an image")
    frames, warnings = read(tmp_path)
    assert [frame.rgb[..., 0].mean() for frame in frames] == pytest.approx(range(0, 210, 30), abs=3)
    assert [frame.cut for frame in frames] == [True] + [False] * 6
    assert warnings == ["left out f4.png: it is not a whole, readable image"]


def test_photos_are_shown_the_way_up_that_their_exif_says(tmp_path):
    photo = Image.fromarray(cv2.resize(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8), (96, 64)))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        photo.save(tmp_path / f"{orientation}.jpg", exif=exif)
    frames, _ = read(tmp_path)
    for orientation, frame in enumerate(frames, 1):
        assert distance([frame], cv2.imread(str(tmp_path / f"{orientation}.jpg"))[..., ::-1]) < 3
    assert [frame.cut for frame in frames] == [True, False, False, False] * 2
