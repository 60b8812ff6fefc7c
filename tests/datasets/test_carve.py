import random
from collections import Counter

import pytest

from build.datasets import Entry
from build.datasets.preparing.carve import carve
from build.datasets.preparing.decoding import Checked


def photos(chance, number, classes):
    return [
        Checked(Entry(str(group), str(chance.randrange(classes))), 1, 1, chance.randbytes(32), group=group)
        for group in (chance.getrandbits(48) for _ in range(number))
    ]


def carved(images, share=0.2):
    return set(carve(images, share, "test", ())[1])


@pytest.mark.parametrize("seed", range(30))
def test_a_photo_keeps_its_split_as_others_come_and_go(seed):
    chance = random.Random(seed)
    pool = photos(chance, 400, classes=4)
    before, after = (chance.sample(pool, chance.randrange(100, 400)) for _ in range(2))
    both = set(before) & set(after)
    assert carved(before) & both == carved(after) & both != set()


@pytest.mark.parametrize("seed", range(30))
def test_only_the_last_photo_of_a_class_is_held_back(seed):
    chance = random.Random(seed)
    images = photos(chance, 60, classes=40)
    companions = [Checked(Entry("", str(label)), 1, 1, b"", group=-1) for label in range(40)]
    drawn = set(carve(images + companions, 0.5, "test", {-1})[1])
    taken = carved(images, 0.5)
    staying = Counter(image.entry.label for image in images if image not in taken)
    assert taken < drawn and all(staying[image.entry.label] == 1 for image in drawn - taken)


@pytest.mark.parametrize("seed", range(30))
def test_copies_stay_together_and_the_order_does_not_matter(seed):
    chance = random.Random(seed)
    images = [
        Checked(
            Entry(str(n), str(chance.randrange(8))), 1, 1, chance.randbytes(32), group=chance.randrange(60)
        )
        for n in range(chance.randrange(2, 80))
    ]
    share, keep = chance.random(), {images[0].group}
    kept, taken = carve(images, share, "test", keep)
    assert Counter(kept + taken) == Counter(images)
    assert not {image.group for image in taken} & ({image.group for image in kept} | keep)
    assert {image.entry.label for image in kept} == {image.entry.label for image in images}
    assert set(carve(chance.sample(images, len(images)), share, "test", keep)[1]) == set(taken)


def test_shares_are_near_those_asked_for_and_each_purpose_draws_anew():
    rest, test = carve(photos(random.Random(0), 5000, 10), 0.2, "test", ())
    assert len(test) == pytest.approx(1000, rel=0.1)
    assert len(carve(rest, 0.1, "valid", ())[1]) == pytest.approx(400, rel=0.15)
