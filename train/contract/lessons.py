"""A teacher's answers, which the build turns into a student's targets; and how the two then compare."""

from msgspec import Struct

BESIDE_TEACHER_FILE = "teacher.json"  # in the student's run folder


class Lesson(Struct, array_like=True):
    labels: list[str]
    scores: dict[str, float]  # of the likeliest classes


class Lessons(Struct):
    """By each photo's path: as the data has it, or for an unlabelled one, absolute."""

    labelled: dict[str, Lesson]
    unlabelled: dict[str, Lesson]
    left_out: dict[str, str]  # the reason


class Standing(Struct):
    name: str
    top1: float | None  # on the student's test images
    served_bytes: int
    images_a_second: float


class BesideTeacher(Struct):
    student: Standing
    teacher: Standing
    seen_by_teacher: int  # of the test images
