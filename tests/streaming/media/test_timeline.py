import pytest

from voxsieve.streaming.media.timeline import Timeline


@pytest.mark.parametrize(
    ("times", "follows_picture", "gaps"),
    [
        pytest.param([5.0, 5.12, 5.19, 5.3], True, [0, 0, 0, 0], id="jitter"),
        pytest.param([0, 0.1, 0.7, 0.8], False, [0, 0, 500, 0], id="pause"),
        pytest.param([0, 0.12, 0.24, 0.36], True, [0, 0, 0, 60], id="drift"),
        pytest.param([0, 0.1, 0.12, 0.22], True, [0, 0, -80, 0], id="overlap under a picture"),
        pytest.param([0, 0.1, 0.12, 0.22], False, [0, 0, 0, 0], id="overlap in plain audio"),
        pytest.param([9, 9.1, 0, 0.1], True, [0, 0, 0, 0], id="clock starts again"),
        pytest.param([0, 0.1, 500, 500.1], True, [0, 0, 0, 0], id="clock jumps"),
        pytest.param([None, None], True, [0, 0], id="no timestamps"),
    ],
)
def test_samples_follow_the_timestamps(times, follows_picture, gaps):
    timeline = Timeline(1000, longest_gap_seconds=10, follows_picture=follows_picture)
    assert [timeline.place(time, 100) for time in times] == gaps
    assert timeline.samples == 100 * len(times) + sum(gaps)
