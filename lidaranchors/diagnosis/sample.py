"""The few sweeps that labels are tested against."""

from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..datasets.dataset import Dataset
from ..datasets.sweeps import finite

_MOST_SWEEPS, _FEWEST_SWEEPS, _MOST_BOXES = 32, 6, 240


class Sample(NamedTuple):
    labels: Dataset
    sweeps: list[Array]  # one for each of its frames, and none empty

    @classmethod
    def of(cls, dataset: Dataset, use_points: bool) -> "Sample":
        """Take frames from all over the dataset until they have enough boxes."""
        counts = np.diff(dataset.starts)
        indices = [k for k, name in enumerate(dataset.ids) if use_points and name in dataset.sweeps]
        indices = [k for k in indices if counts[k]] or indices
        wanted = _MOST_BOXES * len(indices) // max(counts[indices].sum(), 1)
        wanted = min(np.clip(wanted, _FEWEST_SWEEPS, _MOST_SWEEPS), len(indices))
        chosen = [indices[k * len(indices) // wanted] for k in range(wanted)]
        sweeps = {k: own for k in chosen if len(own := finite(dataset[k].points()))}
        labels = dataset.select(list(sweeps))
        is_kept = labels.boxes[:, 3:6].min(axis=1) > 0
        if labels.point_counts is not None:  # some datasets keep the labels of hidden objects
            is_kept &= labels.point_counts != 0
        is_kept &= np.arange(len(is_kept)) % (len(is_kept) // (2 * _MOST_BOXES) + 1) == 0
        return cls(labels.filter(is_kept), list(sweeps.values()))
