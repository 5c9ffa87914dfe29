"""Reads the leads from the tables of docs/speed.md, where each figure stands once."""

import re
from dataclasses import dataclass
from itertools import dropwhile, takewhile


@dataclass(frozen=True)
class Lead:
    workload: str
    text: str
    """As the table rounds it."""
    value: float


def first_table(page: str, heading: str) -> list[list[str]]:
    """The cells of the header and of each row."""
    _, found, rest = page.partition(f"\n## {heading}\n")
    lines = rest.split("\n## ")[0].splitlines()
    table = list(takewhile(is_row, dropwhile(lambda line: not is_row(line), lines)))
    if not found or len(table) < 3:
        raise ValueError(f"there is no table under '{heading}'")
    header, _, *rows = ([cell.strip() for cell in line.strip("| ").split("|")] for line in table)
    return [header, *rows]


def is_row(line: str) -> bool:
    return line.startswith("|")


def column(page: str, heading: str, name: str) -> list[Lead]:
    """The leads of a column whose cells are like `3.7x` or `49 (2.6x)`."""
    header, *rows = first_table(page, heading)
    if name not in header:
        raise ValueError(f"the table under '{heading}' has no column '{name}'")
    leads = []
    for row in rows:
        cell = dict(zip(header, row, strict=False)).get(name, "")
        found = re.search(r"(\d[\d,]*(?:\.\d+)?)x", cell)
        if not found or not (value := float(found[1].replace(",", ""))):
            raise ValueError(f"under '{heading}', {row[0]} has no lead for '{name}': '{cell}'")
        leads.append(Lead(row[0].strip("`"), found[0], value))
    return leads
