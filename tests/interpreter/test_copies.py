import numpy as np

from workbench.interpreter.copies import frozen_copy


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    size = 2**18 + 3
    view = frozen_copy(np.full(size, 1.0))[5:].view(np.int64).view(np.float64)
    address = view.ctypes.data - 5 * 8
    others = [frozen_copy(np.full(size, 2.0)) for _ in range(3)]
    assert (view == 1).all() and not view.flags.writeable
    del view
    assert frozen_copy(others[0]).ctypes.data == address
