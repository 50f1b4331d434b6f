"""`review.html`. It needs no server and no script, so it opens from a disk or a shared folder."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from html import escape
from importlib.resources import files

from .event import Event, Kind, picture_names
from .zones import Zone

PICTURES = "review"


def review_page(title: str, events: Sequence[Event], zones: Sequence[Zone], duration: float) -> str:
    kinds = Counter(event.kind for event in events)
    style = files(__package__).joinpath("review.css").read_text("utf-8")
    style += "".join(f"body:has(#{kind}:not(:checked)) .{kind} {{ display: none; }}\n" for kind in kinds)
    filters = (f'<label><input type="checkbox" id="{k}" checked> {k} <b>{n}</b></label>' for k, n in kinds.items())
    ordered = sorted(events, key=lambda event: event.start)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Events in {escape(title)}</title>
<style>{style}</style>
<h1>{escape(title)}</h1>
<p>{len(events) or "No"} event{"" if len(events) == 1 else "s"} in {_clock(duration)}</p>
{_counts(events, zones)}
<nav>{"".join(filters)}</nav>
<div class="timeline">{"".join(_mark(event, duration) for event in ordered)}</div>
<main>
{"".join(map(_card, ordered))}</main>
</html>
"""


def _counts(events: Sequence[Event], zones: Sequence[Zone]) -> str:
    counts = Counter((event.zone, event.direction) for event in events if event.kind is Kind.CROSSED)
    rows = "".join(
        f"<tr><th>{escape(line.name)}<td>{counts[line.name, 'left']}<td>{counts[line.name, 'right']}"
        for line in zones
        if line.is_line
    )
    return rows and f"<table><tr><th>Line<td>To its left<td>To its right{rows}</table>"


def _mark(event: Event, duration: float) -> str:
    left, width = (100 * span / (duration or 1) for span in (event.start, _length(event)))
    place = f"left: {left:.2f}%; width: {width:.2f}%"
    return f'<a class="{event.kind}" href="#event-{event.id}" title="{escape(event.text)}" style="{place}"></a>'


def _card(event: Event) -> str:
    snapshot, thumbnail, clip = (f"{PICTURES}/{name}" for name in picture_names(event.id))
    picture = f'<img src="{thumbnail}" alt="" loading="lazy">' if event.snapshot else ""
    if event.clip:
        picture = f'<video src="{clip}" poster="{thumbnail}" preload="none" controls playsinline></video>'
    lasts = f" for {_length(event):.0f} s" if _length(event) >= 1 else ""
    link = f' · <a href="{snapshot}">Snapshot</a>' if event.snapshot else ""
    return (
        f'<article class="{event.kind}" id="event-{event.id}">{picture}<h2>{escape(event.text)}</h2>'
        f"<p>{_clock(event.start)}{lasts}{link}</p></article>\n"
    )


def _length(event: Event) -> float:
    return (event.end or event.start) - event.start


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds)))
