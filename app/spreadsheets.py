"""Users' text in a CSV file."""

import re

# Where lists are parted by semicolons or tabs, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r"""(^|[;\t])(?=["\s]*[=+@＝＋＠－-])""")


def as_text(name: str) -> str:
    """With an apostrophe before whatever a spreadsheet would run as a formula."""
    return _FORMULA.sub(r"\1'", name)
