"""The headings that people give to columns."""

import re

PATH = re.compile(
    "(image|img|photo|picture|pic|file|f|rel|relative)(im|image|file)?(path|name|id|list)?s?|paths?|id|name"
)
LABEL = re.compile("(label|class|cls|category|target)(name|id|index|idx)?(e?s)?")
# What classes are called in some fields. A table may have such a column and still not be the labels.
SUBJECT = re.compile("(species|breed|dx|diagnosis|disease|variety|choice|kind|type|grade|defect)(name|id)?")
SPLIT = re.compile("split|set|subset|dataset|partition|usage|phase|stage")
AUTHOR = re.compile("labell?edby")
SCORE = re.compile("confidence|score|probability|prob")
ANSWER = re.compile("(y|top1)?pred(s|ict.*|label|class)?|guess")
BOXES = (("x1", "y1", "x2", "y2"), ("xmin", "ymin", "xmax", "ymax"), ("left", "top", "right", "bottom"))


def plain(heading: str) -> str:
    return re.sub(r"[\W_]|^bbox", "", heading.lower())


def is_header_word(cell: str) -> bool:
    return any(pattern.fullmatch(plain(cell)) for pattern in (PATH, LABEL))
