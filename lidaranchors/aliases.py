"""Type names shared by every layer."""

from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A list, a NumPy array or a PyTorch tensor. As a result: a tensor if the input was one.
ArrayOrTensor: TypeAlias = Any
Pathish: TypeAlias = str | PathLike[str]
