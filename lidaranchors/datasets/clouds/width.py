"""How many numbers a point has in `.bin` files, which have no header.

The width divides every file's size, so a dozen sizes usually leave only the width and its own
divisors. Among what is left, the values decide: x, z and intensity have different distributions,
so at the right period a value's place in its point tells most about its size. Multiples of that
period tell no more, so the shortest period that tells nearly all is the width.
"""

import math
import os
from collections.abc import Sequence

import numpy as np

from ...aliases import Array
from ...kernels.periods import phase_information

_WIDEST, _WIDEST_OF_ALL = 32, 512  # that the values alone can tell; and with the sizes
_MOST_SIZES, _ENOUGH_SIZES, _MOST_READ = 64, 8, 4
_RUNS, _RUN_LENGTH, _BINS = 4, 1024, 8
_LEAST_INFORMATION = 0.04  # nats; sweeps have 0.1 to 1.5
# Shares of the most that any period tells. The width has over 0.9 unless beams take turns, and
# half the width has up to 0.75.
_NEARLY_ALL, _DOUBTFUL, _SOME = 0.82, 0.72, 0.15


class UnclearWidth(Exception):
    """Says why, and what `dataset.yaml` would declare for the likeliest reading."""

    def __init__(self, problem: str, **likeliest: int | str) -> None:
        super().__init__(problem)
        self.likeliest = likeliest


def settle_width(paths: Sequence[str], dtype: np.dtype, usual: int = 4) -> int:
    """Return the files' width. `usual` holds where neither sizes nor values speak against it."""
    spread = paths[:: math.ceil(len(paths) / _MOST_SIZES)]
    sizes = {path: size for path in spread if (size := os.path.getsize(path))}
    if not sizes:
        return usual
    sample = _Sample(sizes, dtype)
    width, doubt = _likeliest(list(sizes.values()), sample, usual)
    if not sample.has_positions(width):
        raise _wrong_type(sizes, dtype, width)
    if doubt:
        raise UnclearWidth(doubt, point_columns=width)
    return width


def check_width(path: str, dtype: np.dtype, width: int) -> None:
    """Refuse a file whose own values speak against the width of its dataset."""
    shares = _Sample({path: os.path.getsize(path)}, dtype).shares(_WIDEST)
    if width <= _WIDEST and shares.any() and shares[width] < _SOME:
        own = int(np.argmax(shares >= _NEARLY_ALL))
        problem = f"seems to hold {own} numbers a point, but the dataset's other files {width}"
        raise UnclearWidth(problem, point_columns=width)


def _wrong_type(sizes: dict[str, int], dtype: np.dtype, width: int) -> UnclearWidth:
    problem = f"does not look like {dtype} points"
    others = [_Sample(sizes, np.dtype(other)) for other in ("float64", "float16", "int16", "int32")]
    for sample in sorted(others, key=_Sample.plausibility, reverse=True):
        count, doubt = _likeliest(list(sizes.values()), sample, 4)
        if not doubt and sample.has_positions(count):
            problem += f", but like {count} {sample.dtype} a point"
            return UnclearWidth(problem, point_columns=count, point_type=sample.dtype.name)
    return UnclearWidth(problem, point_columns=width)


def _likeliest(sizes: list[int], sample: "_Sample", usual: int) -> tuple[int, str | None]:
    """Return the likeliest width, and why it is in doubt, if it is."""
    fitting, shares = _dividing(sizes, sample.dtype.itemsize), sample.shares(_WIDEST)
    is_varied = len(set(sizes)) >= _ENOUGH_SIZES
    if fitting and is_varied and (width := _by_sizes(fitting, sample, shares)):
        return width, None

    telling = np.flatnonzero(shares >= _NEARLY_ALL).tolist()
    if not telling:
        plain = [width for width in (usual, 4, 5) if width in fitting]
        if plain and not (is_varied and 3 in fitting):
            return plain[0], None
        return (fitting or [usual])[0], (
            "neither the size nor the values tell how many numbers a point has; is it cut short?"
        )
    if (width := telling[0]) not in fitting:
        return width, (
            f"seems to hold {width} numbers a point, but is no whole number of such points: a file "
            "is cut short, or the files differ"
        )
    if rivals := [part for part in range(3, width) if shares[part] >= _DOUBTFUL]:
        return width, f"could hold {rivals[0]} or {width} numbers a point"
    return width, None


def _by_sizes(fitting: list[int], sample: "_Sample", shares: Array) -> int | None:
    """Return the widest that fits, unless the values show that the point counts share a factor."""

    def telling(shares: Array) -> list[int]:
        return [width for width in fitting if width < len(shares) and shares[width] >= _NEARLY_ALL]

    widest, found = fitting[-1], telling(shares)
    if widest > _WIDEST:
        longer = sample.shares(widest)
        # Whole rings of beams make a long period, but the point's own has levelled off by then.
        if len(found) < 2 or longer[found[0]] < _SOME:
            found = telling(longer)
    if found:
        return found[0]
    return widest if widest <= _WIDEST or widest % 4 else None


def _dividing(sizes: list[int], itemsize: int) -> list[int]:
    """Return the widths that fit all sizes, or else nearly all: a file may be damaged."""
    widths = np.arange(3, _WIDEST_OF_ALL + 1)
    if (common := math.gcd(*sizes)) >= 3 * itemsize:
        return widths[common % (widths * itemsize) == 0].tolist()
    misfits = (np.array(sizes)[:, None] % (widths * itemsize) != 0).sum(axis=0)
    return widths[misfits <= (len(sizes) + 4) // 10].tolist()


class _Sample:
    """Equal runs of values from all over the largest files, less those that are only padding."""

    def __init__(self, sizes: dict[str, int], dtype: np.dtype) -> None:
        counts = {path: size // dtype.itemsize for path, size in sizes.items()}
        paths = sorted(counts, key=counts.__getitem__)[-_MOST_READ:]
        paths = [path for path in paths if counts[path] >= min(_RUN_LENGTH, counts[paths[-1]] / 2)]
        length, runs, starts = min(_RUN_LENGTH, counts[paths[0]]), [], []
        for path in paths:
            pieces = min(_RUNS, counts[path] // max(length, 1))
            with open(path, "rb", buffering=0) as file:
                for start in (k * counts[path] // pieces for k in range(pieces)):
                    file.seek(start * dtype.itemsize)
                    runs.append(np.frombuffer(file.read(length * dtype.itemsize), dtype))
                    starts.append(start)
        with np.errstate(invalid="ignore", over="ignore"):
            values = np.array(runs, np.float32).reshape(len(runs), length)
        is_missing = ~np.isfinite(values)
        self._missing_bits, values[is_missing] = values[is_missing].view(np.uint32), 0
        is_filled = values.any(axis=1)
        self.dtype, self._runs = dtype, values[is_filled]
        self._starts = np.array(starts, np.int64)[is_filled]

    def shares(self, longest: int) -> Array:
        """Return what each period tells, as a share of the most; all 0 if none tells anything."""
        most = (information := self.information(longest)).max()
        return information / most if most >= _LEAST_INFORMATION else 0 * information

    def information(self, longest: int) -> Array:
        if (runs := self._runs).size < 16 * _BINS:
            return np.zeros(longest + 1)
        ordered = np.sort(runs, axis=None)
        edges = ordered[len(ordered) * np.arange(1, _BINS) // _BINS]
        # A value that fills several bins, as 0 may, gets one of its own.
        edges = np.union1d(edges, np.nextafter(edges[1:][edges[1:] == edges[:-1]], np.inf))
        bins = (runs >= edges[:, None, None]).sum(axis=0, dtype=np.uint8)
        information = phase_information(bins, self._starts, len(edges) + 1, longest)
        information[:3] = information[runs.size // (2 * _BINS) :] = 0  # too few points to judge by
        return information

    def plausibility(self) -> float:
        """Integers and floats of one size sort alike, but small integers make no normal floats."""
        information = float(self.information(_WIDEST).max())
        if self.dtype.kind != "i":
            return information
        # Halves of small 32-bit integers are small too, so the wider type goes first.
        small, favour = (2**13, 1.1) if self.dtype.itemsize == 2 else (2**19, 3)
        return information * favour * bool(np.mean(np.abs(self._runs) > small) < 0.3)

    def _column(self, place: int, width: int) -> Array:
        """Return a column's values other than 0."""
        firsts = ((place - self._starts) % width).tolist()
        parts = [run[first::width] for run, first in zip(self._runs, firsts, strict=True)]
        column = np.concatenate([np.empty(0, np.float32), *parts])
        return column[column != 0]

    def has_positions(self, width: int) -> bool:
        """Tell x and y from another type's bits, which give all magnitudes, or zeros by turns."""
        x, y = self._column(0, width), self._column(1, width)
        if len(x) == 0:
            return len(y) < 16 and len(set(self._missing_bits)) < 8  # negative integers are NaNs
        large = max(np.sort(np.abs(own))[len(own) * 9 // 10] for own in (x, y) if len(own))
        are_halves = self.dtype == np.float32 and (_are_halves(x) or _are_halves(y))
        return bool(1e-4 < large < 1e11) and not are_halves


def _are_halves(values: Array) -> bool:
    """Tell pairs of float16 from float32, whose low bits do not gather at a few exponents."""
    low, high = values.view(np.uint16).reshape(-1, 2).T
    exponents = sorted(np.bincount((low >> 10) & 31).tolist())
    return sum(exponents[-8:]) > 0.9 * len(low) and len(set(low)) > 32 and int(np.ptp(high)) > 2
