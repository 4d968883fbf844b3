"""What the usual class names mean."""

import re
from typing import NamedTuple


class Kind(NamedTuple):
    words: str
    size: tuple[float, float, float] | None = None  # a usual length, width and height in metres


CAR = Kind("car cars auto automobile sedan suv taxi regularvehicle passengercar", (4.2, 1.8, 1.6))
PERSON = Kind("pedestrian pedestrians ped person people human adult walker", (0.75, 0.68, 1.75))
VEHICLE = Kind("vehicle vehicles")  # as in Waymo: mostly cars
_KINDS = [
    CAR,
    PERSON,
    VEHICLE,
    Kind("van minivan", (5.0, 1.9, 2.1)),
    Kind("truck lorry boxtruck", (8.0, 2.5, 3.1)),
    Kind("bus coach schoolbus", (11.0, 2.8, 3.3)),
    Kind("cyclist bicyclist rider biker", (1.76, 0.65, 1.72)),
    Kind("bicycle bike", (1.7, 0.6, 1.3)),
    Kind("motorcycle motorbike motorcyclist", (2.0, 0.75, 1.5)),
    Kind("cone trafficcone constructioncone"),
    Kind("boat ship vessel"),
    Kind("trailer vehiculartrailer"),
]
_BY_WORD = {word: kind for kind in _KINDS for word in kind.words.split()}
_MAY_BE_WIDE = re.compile("sign|barrier|fence|board|bench|gate|door|wall|pallet|light", re.I)


def kind_of(name: str) -> Kind | None:
    """Return the kind of a name such as `REGULAR_VEHICLE`, `TYPE_CYCLIST` or `vehicle.car`."""
    for part in reversed(name.casefold().removeprefix("type_").split(".")):
        if kind := _BY_WORD.get(re.sub(r"[\W_]", "", part)):
            return kind
    return None


def may_be_wide(name: str) -> bool:
    """Tell whether such an object may face along its short side."""
    return kind_of(name) is PERSON or bool(_MAY_BE_WIDE.search(name))
