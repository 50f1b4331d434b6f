"""The tracker on drawn scenes, with their exact flow."""

import cv2
import numpy as np
import pytest

from ownflow.agent.tracking.tracks import Tracker

SIZE = 160, 120
RED, BLUE, GREEN = (200, 40, 40), (40, 60, 210), (40, 190, 60)


def texture(width, height, colour, seed=0):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 60, (height, width, 1)), (0, 0), 1.2)
    return (grain[..., None] + colour).clip(0, 255).astype(np.uint8)


class Set:
    """Blocks before a wall. Each is (colour, x, y, width, height), and later ones are in front."""

    def __init__(self, rate=30, size=SIZE):
        self.tracker, self.seconds, self.size = Tracker(), 1 / rate, size
        self.wall = texture(size[0] + 400, size[1] + 40, (125, 120, 115))
        self.ids, self._places, self._camera = set(), [], (0, 0)
        self._noise = np.random.default_rng(1).normal(0, 1.5, (7, *size[::-1], 3)).astype(np.float32)
        self._frames = 0

    def show(self, *blocks, camera=(0, 0), gain=1.0, **options):
        picture, flow = self.wall.copy(), np.zeros((*self.wall.shape[:2], 2), np.float32)
        places = [(20 + round(x), 20 + round(y)) for _, x, y, *_ in blocks]
        for number, ((colour, *_, width, height), (x, y)) in enumerate(zip(blocks, places, strict=True)):
            window = np.s_[y : y + height, x : x + width]
            picture[window] = texture(width, height, colour, number + 1)
            flow[window] = np.subtract((x, y), self._places[number]) if number < len(self._places) else 0
        view = np.s_[20 + camera[1] :, 20 + camera[0] :], np.s_[: self.size[1], : self.size[0]]
        frame = picture[view[0]][view[1]] * np.float32(gain) + self._noise[self._frames % 7]
        flow = flow[view[0]][view[1]] - np.subtract(camera, self._camera, dtype=np.float32)
        self._places, self._camera, self._frames = places, camera, self._frames + 1
        tracking = self.tracker.update(frame.clip(0, 255).astype(np.uint8), flow, self.seconds, **options)
        self.ids |= {track.id for track in tracking.tracks}
        return tracking

    def wait(self, frames, *blocks):
        return [self.show(*blocks) for _ in range(frames)][-1]


@pytest.mark.parametrize("empty", [0, 15])
def test_a_mover_gets_an_outline_and_one_id_within_a_few_frames(empty):
    scene = Set()
    for _ in range(empty):
        scene.show()
    seen = [scene.show((RED, 10 + 2 * n, 40, 20, 16)) for n in range(30)]
    assert all(len(tracking.tracks) == 1 for tracking in seen[4:])
    assert scene.ids == {1}
    (track,) = seen[-1].tracks
    assert track.box == pytest.approx((68, 40, 88, 56), abs=1)
    assert track.velocity == pytest.approx((2, 0), abs=0.1)
    assert track.area == np.count_nonzero(seen[-1].instances == 1) == pytest.approx(320, rel=0.2)
    assert track.moving
    assert seen[10].at(40, 48) == 1  # Later frames have left it alone.


@pytest.mark.parametrize("rate", [5, 30])
def test_two_that_cross_keep_their_ids(rate):
    scene, step = Set(rate), 60 // rate
    scene.wait(rate // 2)
    places = range(5, 135, min(step, 6))
    seen = [scene.show((RED, x, 40, 14, 36), (BLUE, 140 - x, 44, 14, 36)) for x in places]
    early, late = ([seen[n].at(places[n] + 7, 60), seen[n].at(147 - places[n], 60)] for n in (5, -1))
    assert early == late
    assert sorted(late) == sorted(scene.ids) == [1, 2]


def test_a_mix_up_between_two_that_meet_is_undone():
    scene = Set()
    scene.wait(15)
    for x in range(10, 100):
        tracking = scene.show((RED, x, 30, 14, 36), (BLUE, 140 - x, 56, 14, 36))
        if x == 40:
            before = tracking.at(x + 7, 40), tracking.at(147 - x, 80)
        if x == 64:
            first, second = scene.tracker._layers
            first.trade(second)
    assert (tracking.at(106, 40), tracking.at(48, 80)) == before


def test_two_side_by_side_stay_two():
    scene = Set()
    scene.wait(15)
    for n in range(60):
        gap = max(20 - n, 0)
        tracking = scene.show((RED, 10 + n, 40, 12, 36), (BLUE, 22 + n + gap + max(10 - n, 0), 40, 12, 36))
    assert {tracking.at(75, 58), tracking.at(87, 58)} == scene.ids == {1, 2}


def test_one_that_stops_keeps_its_id():
    scene = Set(10)
    scene.wait(5)
    for x in range(10, 61, 2):
        scene.show((RED, x, 40, 16, 16))
    (resting,) = scene.wait(50, (RED, 60, 40, 16, 16)).tracks
    assert not resting.moving
    for x in range(60, 81, 2):
        tracking = scene.show((RED, x, 40, 16, 16))
    assert tracking.at(88, 48) == 1
    assert scene.ids == {1}


def test_one_that_is_hidden_for_two_seconds_keeps_its_id():
    scene, pillar = Set(10), (GREEN, 60, 10, 54, 100)
    scene.wait(8, (RED, -18, 50, 14, 14), pillar)
    seen = [scene.show((RED, x, 50, 14, 14), pillar) for x in range(-18, 140, 2)]
    assert not seen[48].tracks
    assert seen[-1].at(145, 57) == seen[25].at(39, 57) > 0


def test_sixty_four_things_of_six_pixels():
    scene = Set(size=(320, 240))
    homes = [(20 + 36 * column, 20 + 27 * row, 1 - 2 * (row % 2)) for row in range(8) for column in range(8)]
    for n in range(14):
        tracking = scene.show(*((RED, x + way * n, y, 6, 6) for x, y, way in homes))
    assert {tracking.at(x + 13 * way + 3, y + 3) for x, y, way in homes} == scene.ids == set(range(1, 65))


SHAKES = np.random.default_rng(0).integers(-3, 4, (60, 2)).tolist()


@pytest.mark.parametrize(
    "trouble",
    [
        lambda n: {"camera": SHAKES[n]},
        lambda n: {"camera": (2 * n, 0)},
        lambda n: {"gain": 0.7 if n > 25 else 1 + n / 200},
    ],
    ids=["shake", "pan", "light"],
)
def test_the_camera_and_the_light_are_not_things(trouble):
    scene = Set()
    for n in range(45):
        tracking = scene.show((BLUE, 40 + 3 * n - n // 2, 50, 18, 18), **trouble(n)) if n else scene.show()
    assert scene.ids == {1}
    assert tracking.tracks[0].area < 1.3 * 18**2


def test_what_sways_in_place_is_not_a_thing():
    scene = Set()
    for n in range(60):
        scene.show(((100, 130, 100), 60 + (0, 1, 0, -1)[n % 4], 40, 30, 30))
    assert not scene.ids


def test_nothing_is_found_in_an_ignored_window():
    scene = Set()
    for n in range(15):
        tracking = scene.show(
            (RED, 10 + 2 * n, 20, 14, 14), (BLUE, 10 + 2 * n, 80, 14, 14), ignored=[np.s_[0:60, 0:160]]
        )
    assert tracking.at(45, 87) == 1
    assert scene.ids == {1}


def test_ids_are_not_used_again_after_a_cut():
    scene = Set()
    for expected in (1, 2):
        for n in range(8):
            tracking = scene.show((RED, 10 + 2 * n, 40, 16, 16))
        assert [track.id for track in tracking.tracks] == [expected]
        scene.tracker.cut()


def test_a_held_thing_is_one_track_and_goes_on_when_released():
    scene = Set()
    scene.wait(15)
    id = scene.tracker.new_id()
    for x in range(10, 40, 2):
        mask = np.zeros(SIZE[::-1], bool)
        mask[40:56, x : x + 16] = True
        tracking = scene.show((RED, x, 40, 16, 16), held={id: mask})
    assert np.array_equal(tracking.instances == id, mask)
    assert tracking.tracks[0].held
    scene.tracker.release(id)
    for x in range(40, 60, 2):
        tracking = scene.show((RED, x, 40, 16, 16))
    assert [(track.id, track.held) for track in tracking.tracks] == [(id, False)]
    assert scene.ids == {id}


def test_a_large_frame_is_answered_in_its_own_pixels():
    scene = Set(size=(501, 333))
    for n in range(10):
        tracking = scene.show((RED, 100 + 4 * n, 200, 40, 60))
    assert tracking.instances.shape == (333, 501)
    assert tracking.tracks[0].box == pytest.approx((136, 200, 176, 260), abs=3)
    assert tracking.tracks[0].velocity == pytest.approx((4, 0), abs=0.2)


def test_the_time_before_a_cut_makes_no_passer_by_part_of_the_scene():
    scene = Set()
    scene.seconds = 17
    scene.show((RED, 10, 40, 16, 16))
    scene.seconds = 0.2
    assert not any(scene.show((RED, x, 40, 16, 16)).changes for x in range(14, 140, 4))


def test_an_outline_leaves_out_the_blur_around_a_thing():
    tracker, wall = Tracker(), texture(*SIZE, (125, 120, 115))
    for x in [None] * 15 + list(range(10, 50, 2)):
        cover = np.zeros((*SIZE[::-1], 1), np.float32)
        if x:
            cover[40:70, x : x + 30] = 1
        soft = cv2.GaussianBlur(cover, (0, 0), 2)[..., None]
        frame = (wall * (1 - soft) + soft * (255, 0, 0)).astype(np.uint8)
        tracking = tracker.update(frame, cover * np.float32([2, 0]), 1 / 30)
    assert tracking.tracks[0].area == pytest.approx(30 * 30, rel=0.1)


def test_scenery_that_slides_by_at_many_depths_is_no_thing():
    tracker, wall, thing = Tracker(), texture(600, 120, (125, 120, 115)), texture(20, 20, RED, 1)
    columns, rows = np.meshgrid(np.arange(160, dtype=np.float32), np.arange(120, dtype=np.float32))
    speed = 1 + 4 * (rows / 60 - 1).clip(0) + np.float32(3) * (rows < 15)  # A far wall, the ground, and a near roof.
    for n in range(30):
        frame = cv2.remap(wall, columns + n * speed, rows, cv2.INTER_LINEAR)
        flow = np.dstack([-speed, 0 * speed]) * (n > 0)
        window = np.s_[50:70, 40 + n : 60 + n]
        frame[window], flow[window] = thing, (n > 0, 0)
        tracking = tracker.update(frame, flow, 1 / 30)
    assert [track.box for track in tracking.tracks] == [pytest.approx((69, 50, 89, 70), abs=3)]
    assert tracker.next_id == 2


def test_water_is_no_thing_at_five_frames_a_second_and_a_boat_on_it_is():
    tracker, rng, boat = Tracker(), np.random.default_rng(0), texture(40, 16, RED, 1)
    for n in range(45):
        frame, flow = texture(*SIZE, (60, 90, 60)), np.zeros((*SIZE[::-1], 2), np.float32)
        frame[50:] = texture(160, 70, (130, 150, 180), n + 2)
        flow[50:] = cv2.resize(rng.normal((2, 0), 2, (7, 16, 2)), (160, 70))
        if n > 30:
            window = np.s_[70:86, 6 * (n - 30) : 6 * (n - 30) + 40]
            frame[window], flow[window] = boat, (6, 0)
        tracking = tracker.update(frame, flow, 0.2)
    assert [(track.id, track.box) for track in tracking.tracks] == [(1, pytest.approx((84, 70, 124, 86), abs=3))]


def test_a_flow_that_the_pictures_belie_does_not_move_the_camera():
    tracker, frame = Tracker(), np.full((*SIZE[::-1], 3), 130, np.uint8)
    frame[90:] = texture(160, 30, (200, 200, 190))
    flow = np.zeros((*SIZE[::-1], 2), np.float32)
    flow[:90] = 0, 1.5
    assert not any(tracker.update(frame, flow, 1 / 30).camera_speed for _ in range(5))


def test_what_is_left_and_what_is_taken():
    scene = Set(5)
    scene.wait(20, (BLUE, 100, 60, 16, 16))
    scene._places = []
    changes = scene.wait(25, (RED, 30, 30, 16, 16)).changes
    assert {change.kind: round(change.box.centre.real) for change in changes} == {"left": 38, "taken": 108}
