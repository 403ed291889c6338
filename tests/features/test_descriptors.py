import pyarrow as pa

from nextwatch.features.descriptors import descriptors, new_videos
from tests.tiny_logs import Logs, day, event


def catalogue(videos):
    return Logs([event("ann", "a", 1)], videos=videos).timelines().catalogue


def test_a_video_is_described_by_what_it_shares_with_others():
    known = catalogue(
        [
            {"id": "a", "title": "Same", "channel": "x", "topics": ["cats", "x"]},
            {"id": "b", "title": "Same", "channel": "x", "topics": ["dogs"]},
            {"id": "c", "title": "Same", "channel": "y", "topics": ["dogs", "cats"]},
        ]
    )
    shared, rows = descriptors(known, pa.array(["c", "unlisted", "a", "b"]))
    names = [None, *shared.to_pylist()]
    assert [{names[n] for n in row if n} for row in rows] == [
        set(),
        {"topics=dogs", "topics=cats"},
        set(),
        {"channel=x", "topics=cats"},
        {"channel=x", "topics=dogs"},
    ]


def test_new_videos_were_uploaded_in_the_week_before_the_end():
    uploads = {
        "old": day(2),
        "recent": day(5),
        "newest": day(9),
        "future": day(11),
        "undated": None,
    }
    known = catalogue([{"id": video, "uploaded": time} for video, time in uploads.items()])
    assert new_videos(known, day(10)).to_pylist() == ["newest", "recent"]
