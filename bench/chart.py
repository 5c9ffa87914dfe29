#!/usr/bin/env python3
"""Draw docs/leads.svg, the README's chart, from the tables of docs/speed.md."""

import argparse
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

import leads

PAGE = Path(__file__).resolve().parents[1] / "docs" / "speed.md"
CHART = PAGE.with_name("leads.svg")


@dataclass(frozen=True)
class Panel:
    title: str
    heading: str
    """That of the page's section."""
    labels: dict[str, str]
    """The chart's label for each of the table's columns that is drawn."""


SIDES = [
    [
        Panel(
            "Distance to a mesh, CPU",
            "Distance on the CPU",
            {"Lead": "query", "Lead with the build": "with the build"},
        ),
        Panel(
            "Neighbours with the build, CPU",
            "Neighbours on the CPU",
            {name: name.lower() for name in ("k = 1", "k = 8", "k = 50", "Radius")},
        ),
    ],
    [
        Panel(
            "Distance to a mesh against cuBQL, GPU",
            "Distance on the GPU",
            {
                "Query": "query",
                "With the build, unsigned": "with the build",
                "With the build and signs": "and its signs",
            },
        ),
        Panel(
            "Neighbours with the build against cuBQL, GPU",
            "Neighbours on the GPU",
            {name: name for name in ("k = 8", "k = 16")},
        ),
        Panel(
            "Ray casts against Open3D, CPU",
            "Winding numbers and rays on the CPU",
            {
                "`raycast` at random, against Open3D": "at random",
                "`raycast` from a camera": "from a camera",
            },
        ),
    ],
]
TITLE = "The fastest peer's time over nearfield's"
KEY = "The scale is logarithmic. Left of 1x, the peer is faster. GPU times are of whole calls."

# In pixels. A side has a series' label, then the workloads' names, then the bars and their figures.
MARGIN, TOP, SIDE = 20, 62, 420
NAMES_END, BARS_START, BARS_END = 155, 165, 355
ROW, BAR, SERIES_GAP, PANEL_TITLE, PANEL_GAP = 15, 11, 7, 26, 18

# The chart has its own background, as a page's theme need not be the system's.
STYLE = """
text { font: 12px system-ui, Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 16px } .title, .panel { font-weight: 600 } .panel { font-size: 13px }
.quiet { fill: #59636e } .end { text-anchor: end } .middle { text-anchor: middle }
.paper { fill: #ffffff } .ahead { fill: #2f7ed8 } .behind { fill: #e8801a }
line { stroke: #59636e }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .quiet { fill: #9da7b3 } .paper { fill: #0d1117 } line { stroke: #9da7b3 }
}
"""

Series = dict[str, list[leads.Lead]]


@dataclass(frozen=True)
class Scale:
    """One for all panels, so that bars of one length are the same lead."""

    least: float
    most: float

    def x(self, lead: float) -> float:
        share = math.log(lead / self.least) / math.log(self.most / self.least)
        return BARS_START + share * (BARS_END - BARS_START)


def text(x: float, y: float, words: str, style: str = "") -> str:
    styled = f' class="{style}"' if style else ""
    return f'<text x="{x:.1f}" y="{y:.1f}"{styled}>{escape(words, quote=False)}</text>'


def bar(lead: leads.Lead, y: float, scale: Scale) -> Iterator[str]:
    left, right = sorted([scale.x(1), scale.x(lead.value)])
    style = "ahead" if lead.value >= 1 else "behind"
    yield text(NAMES_END, y + BAR - 1, lead.workload, "end")
    size = f'width="{right - left:.1f}" height="{BAR}"'
    yield f'<rect x="{left:.1f}" y="{y}" {size} class="{style}"/>'
    yield text(right + 5, y + BAR - 1, lead.text)


def draw_side(panels: dict[str, Series], scale: Scale) -> tuple[list[str], int]:
    """The elements of panels that stand one below another, and their height."""
    elements: list[str] = []
    y = 0
    level = scale.x(1)
    for title, series in panels.items():
        elements.append(text(0, y + 14, title, "panel"))
        top = y = y + PANEL_TITLE
        for label, column in series.items():
            elements.append(text(0, y + BAR - 1, label, "quiet"))
            for lead in column:
                elements += bar(lead, y, scale)
                y += ROW
            y += SERIES_GAP
        elements.append(f'<line x1="{level:.1f}" y1="{top - 4}" x2="{level:.1f}" y2="{y - 6}"/>')
        elements.append(text(level, y + 6, "1x", "quiet middle"))
        y += PANEL_GAP
    return elements, y


def read(page: str, panel: Panel) -> Series:
    return {label: leads.column(page, panel.heading, name) for name, label in panel.labels.items()}


def draw(page: str) -> str:
    sides = [{panel.title: read(page, panel) for panel in side} for side in SIDES]
    columns = [column for side in sides for series in side.values() for column in series.values()]
    values = [lead.value for column in columns for lead in column]
    scale = Scale(min(1, *values), max(2, *values))
    drawn = [draw_side(side, scale) for side in sides]
    width = 2 * MARGIN + SIDE * len(sides)
    height = TOP + max(own for _, own in drawn) + MARGIN // 2
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" role="img">',
        "<!-- Generated by bench/chart.py from docs/speed.md. -->",
        f"<title>{TITLE}</title>",
        f"<style>{STYLE}</style>",
        f'<rect width="{width}" height="{height}" rx="8" class="paper"/>',
        text(MARGIN, 28, TITLE, "title"),
        text(MARGIN, 47, KEY, "quiet"),
    ]
    for place, (elements, _) in enumerate(drawn):
        lines += [f'<g transform="translate({MARGIN + place * SIDE} {TOP})">', *elements, "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if the chart is stale")
    args = parser.parse_args()
    try:
        chart = draw(PAGE.read_text("utf-8"))
    except ValueError as error:
        sys.exit(f"docs/speed.md: {error}")
    if not args.check:
        CHART.write_text(chart, "utf-8", newline="\n")
    elif not CHART.exists() or CHART.read_text("utf-8") != chart:
        sys.exit("docs/leads.svg is stale: run `python bench/chart.py`")


if __name__ == "__main__":
    main()
