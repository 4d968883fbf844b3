"""What the usual class names mean."""

import re
from typing import NamedTuple


class Category(NamedTuple):
    words: str
    size: tuple[float, float, float] | None = None  # a usual length, width and height in metres


CAR = Category(
    "car cars auto automobile sedan suv taxi regularvehicle passengercar", (4.2, 1.8, 1.6)
)
PERSON = Category("pedestrian pedestrians ped person people human adult walker", (0.75, 0.68, 1.75))
VEHICLE = Category("vehicle vehicles")  # as in Waymo: mostly cars
_CATEGORIES = [
    CAR,
    PERSON,
    VEHICLE,
    Category("van minivan", (5.0, 1.9, 2.1)),
    Category("truck lorry boxtruck", (8.0, 2.5, 3.1)),
    Category("bus coach schoolbus", (11.0, 2.8, 3.3)),
    Category("cyclist bicyclist rider biker", (1.76, 0.65, 1.72)),
    Category("bicycle bike", (1.7, 0.6, 1.3)),
    Category("motorcycle motorbike motorcyclist", (2.0, 0.75, 1.5)),
    Category("cone trafficcone constructioncone"),
    Category("boat ship vessel"),
    Category("trailer vehiculartrailer"),
]
_BY_WORD = {word: category for category in _CATEGORIES for word in category.words.split()}
_MAY_BE_WIDE = re.compile("sign|barrier|fence|board|bench|gate|door|wall|pallet|light", re.I)


def category_of(name: str) -> Category | None:
    """Return the category of a name such as `REGULAR_VEHICLE`, `TYPE_CYCLIST` or `vehicle.car`."""
    for part in reversed(name.casefold().removeprefix("type_").split(".")):
        if category := _BY_WORD.get(re.sub(r"[\W_]", "", part)):
            return category
    return None


def may_be_wide(name: str) -> bool:
    """Tell whether such an object may face along its short side."""
    return category_of(name) is PERSON or bool(_MAY_BE_WIDE.search(name))
