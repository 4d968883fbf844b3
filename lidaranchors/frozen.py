"""Arrays, lists and mappings that cannot be changed, for objects that were checked once."""

from typing import Any, NoReturn, TypeVar

from .aliases import Array

K = TypeVar("K")
V = TypeVar("V")


def read_only(array: Array) -> Array:
    """Give up the right to write to an array. The flag of a view cannot be turned back on."""
    array.flags.writeable = False
    return array.view()


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("this cannot be changed; `replace(...)` gives a changed copy of its owner")


class FrozenList(list[V]):
    """Unlike a tuple, it equals a list of the same items."""

    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)


class FrozenDict(dict[K, V]):
    """Unlike a mapping proxy, it pickles."""

    clear = pop = popitem = setdefault = update = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)
