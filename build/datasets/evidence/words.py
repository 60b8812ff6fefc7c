"""What the words in the name of a folder, a file or a column say about it."""

import re
import unicodedata

from train.contract.manifest import Split

_SPLIT = re.compile(
    "(?:(?P<train>train(?:ing|val)?|trn)|(?P<valid>val(?:id(?:ation|ate)?)?|eval(?:uation)?|dev)"
    "|(?P<test>(?:public|private)?test(?:ing)?|tst|holdout))(?:list|set|ids?|images|imgs|data|labels)?"
)
_PICTURE_WORDS = {
    *("image", "images", "img", "imgs", "photo", "photos", "picture", "pictures", "pics", "jpg", "jpeg"),
    *("jpegimages", "png", "file", "files", "data", "dataset", "set", "list", "ids", "split", "v"),
}
# These say that something holds pictures, and not what the pictures show.
_GENERIC_WORDS = _PICTURE_WORDS | {
    *("all", "raw", "original", "resized", "final", "extra", "misc", "sample", "samples", "examples"),
    *(
        "pred",
        "predict",
        "prediction",
        "single",
        "labelled",
        "labeled",
        "unlabelled",
        "unlabeled",
        "unsorted",
    ),
    *("part", "batch", "chunk", "shard", "folder", "disk", "volume", "fold", "archive", "upload", "dcim"),
}
_PART_WORDS = {"part", "batch", "chunk", "shard", "images", "imgs"}
_CAMERA_WORDS = {"dsc", "dscn", "dscf", "pxl", "dji", "gopr", "mvimg", "screenshot", "scan", "frame", "wa"}
_DATE_OR_CAMERA_ROLL = re.compile(r"(19|20)\d\d([-_. ]?\d\d){0,2}|\d{3}[A-Z_][A-Z\d_]{4}")
_OUTPUT_WORD = re.compile("pred(s|ict.*)?|submission|samplesubmission|results?|outputs?|guess(es)?")
_REMARK_WORD = re.compile(
    "licen[cs]es?|credits?|attributions?|copyright|readme|authors?|photographers?|(check|md|sha)?sums?|md|sha"
    "|urls?|captions?|comments?|notes?|descriptions?|width|height|bytes|date|time|timestamp|hash|exif"
    "|sources?|camera|device|owner|user|uploader|annotator|observer|k?fold|size|format|weight"
)
_LABELS_WORD = re.compile("(train)?labels?|class(es)?|targets?|(ground)?truth|gt|annotations?|solution")
_COMPANION_WORD = re.compile("masks?|trimaps?|segmentations?|annotations?|labels|gt|depth|thumbs")


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def folded(name: str) -> str:
    """As Windows and macOS compare names: whatever their case and their form of accents."""
    return unicodedata.normalize("NFC", name).casefold()


def split_word(word: str) -> Split | None:
    match = _SPLIT.fullmatch(word.lower())
    return match.lastgroup if match else None  # type: ignore[return-value]


def split_named_in(name: str) -> Split | None:
    """The split that a name such as `car_train_annotation` or `vallist01` stands for."""
    words = words_in(name)
    splits = [split for word in words if (split := split_word(word))]
    if splits[-2:] == ["train", "valid"]:
        return "train"
    describes_several = len(set(splits)) > 1 and not {"split", "splits"}.isdisjoint(words)
    return splits[-1] if splits and not describes_several else None


def names_only_a_split(name: str) -> bool:
    """True of `Training Set` and `test1`, but not of `steam train`."""
    return split_named_in(name) is not None and is_generic(name)


def family(name: str) -> str:
    """`name` with a star for each split's word, so that the names of one data set's splits are equal."""
    parts = re.split(r"([^\W\d_][a-z]+)", name)
    starred = "".join("*" if split_word(part) else part for part in parts)
    return re.sub(r"\*[-_ ]?\*", "*", starred)


def is_generic(name: str) -> bool:
    words = words_in(name)
    return bool(words) and all(word in _GENERIC_WORDS or split_word(word) for word in words)


def says_only_pictures(name: str) -> bool:
    return is_generic(name) and all(word in _PICTURE_WORDS or split_word(word) for word in words_in(name))


def is_container(name: str) -> bool:
    """Whether a folder seems to be named for keeping pictures: `images`, `scans_part_2`, a date."""
    is_part = not _PART_WORDS.isdisjoint(words_in(name)[-1:]) and name[-1].isdigit()
    return is_generic(name) or is_part or _DATE_OR_CAMERA_ROLL.fullmatch(name) is not None


def is_unlabelled(name: str) -> bool:
    return is_generic(name) and any(word.startswith(("unlabel", "unsorted")) for word in words_in(name))


def is_camera_prefix(name: str) -> bool:
    return all(len(word) == 1 or word in _CAMERA_WORDS or is_generic(word) for word in words_in(name))


def names_companions(name: str) -> bool:
    """Whether a folder beside the pictures would hold a mask or the like for each."""
    words = [word for word in words_in(name) if not split_word(word)]
    return bool(words) and _COMPANION_WORD.fullmatch(words[0]) is not None


def names_output(name: str) -> bool:
    """Whether a file or a column holds what a model said."""
    return any(map(_OUTPUT_WORD.fullmatch, words_in(name)))


def names_remarks(name: str) -> bool:
    """Whether a file or a column holds remarks on the pictures, which are seldom classes."""
    return any(map(_REMARK_WORD.fullmatch, words_in(name)))


def names_labels(name: str) -> bool:
    return any(map(_LABELS_WORD.fullmatch, words_in(name)))


def matches_pattern(file: str, pattern: str) -> bool:
    """In `pattern`, a star stands for a split's word or, before a slash, for any folders."""
    folder, _, name = pattern.rpartition("/")
    if folder == "*":
        file, pattern = file.rpartition("/")[2], name
    return pattern in (file, family(file))
