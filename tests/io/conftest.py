import pickle

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.errors import SeveralArrays


@pytest.fixture
def assert_holds():
    """Check a stack's axes and values, also in a strided part that has travelled as to another process."""

    def check(stack, values, axes):
        assert stack.axes == axes
        assert np.array_equal(np.asarray(stack.data), values)
        assert np.array_equal(np.asarray(pickle.loads(pickle.dumps(stack.data))[1:, ..., ::-3]), values[1:, ..., ::-3])

    return check


@pytest.fixture
def assert_apart(assert_holds):
    """Check that a file opens only as the given arrays, each by its name."""

    def check(path, arrays, axes):
        with pytest.raises(SeveralArrays, match="variable=") as raised:
            q.read(path)
        assert raised.value.names == q.io.variables_of(path) == list(arrays)
        for name, values in arrays.items():
            stack = q.read(path, name)
            assert not isinstance(stack.source, np.ndarray)
            assert stack.variable == name
            assert_holds(stack, values, axes)

    return check
