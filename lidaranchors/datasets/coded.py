"""A column of text that is stored as numbers."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..boxes.arrays import is_tensor


class Coded(NamedTuple):
    """A column of text, as its distinct values and an index into them for each row."""

    values: list[str]
    codes: Array

    @classmethod
    def of(cls, column: Any, name: str = "names", missing: str | None = None) -> "Coded":
        """`missing`, if given, is the text for None and NaN."""
        if isinstance(column, Coded):
            return column
        items = column.tolist() if hasattr(column, "tolist") else column
        if isinstance(items, str | bytes) or not isinstance(items, Collection):
            raise ValueError(f"{name} must have one entry per box, not be {items!r:.60}")
        if len(items) and is_tensor(next(iter(items))):
            items = [item.tolist() for item in items]
        if len(items) and np.ndim(next(iter(items))):
            raise ValueError(f"{name} must have shape (N,), one entry per box")
        indices = {value: k for k, value in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(indices.__getitem__, items), np.int32, len(items))
        texts = [value.decode() if isinstance(value, bytes) else str(value) for value in indices]
        if missing is not None:
            texts = [
                missing if v is None or v != v else t for v, t in zip(indices, texts, strict=True)
            ]
        return cls.joined([cls(texts, codes)])

    @classmethod
    def of_arrow(cls, column: Any) -> "Coded":
        """Return a pyarrow column as text. A missing value is empty."""
        encoded = column.dictionary_encode().combine_chunks()
        values = encoded.dictionary.cast("string").to_pylist()
        if not encoded.null_count:
            return cls(values, encoded.indices.to_numpy())
        return cls.joined([cls([*values, ""], encoded.indices.fill_null(len(values)).to_numpy())])

    def respelled(self, values: list[str]) -> "Coded":
        """Return the column with another spelling of each value. Equal ones merge."""
        return self if values == self.values else self.joined([Coded(values, self.codes)])

    def flags(self, value: str) -> Array:
        """Tell which rows have `value`."""
        return self.codes == (self.values.index(value) if value in self.values else -1)

    @classmethod
    def joined(cls, parts: "Sequence[Coded]") -> "Coded":
        """Return columns one after another, with equal values merged."""
        values = list(dict.fromkeys(itertools.chain.from_iterable(part.values for part in parts)))
        if len(parts) == 1 and len(values) == len(parts[0].values):
            return parts[0]
        indices = dict(zip(values, itertools.count()))
        codes = [
            np.array([indices[v] for v in part.values], np.int32)[part.codes] for part in parts
        ]
        return cls(values, np.concatenate([np.empty(0, np.int32), *codes]))

    def at(self, rows: Array | slice) -> "Coded":
        return Coded(self.values, self.codes[rows])

    def without(self, values: Collection[str], rows: Array | slice) -> "Coded":
        """Return some rows, none of which has any of `values`, and forget those."""
        if set(values).isdisjoint(self.values):
            return self.at(rows)
        stays = np.array([own not in values for own in self.values], bool)
        return Coded(
            list(itertools.compress(self.values, stays)), (stays.cumsum() - 1)[self.codes[rows]]
        )
