import numpy as np

from tmrca_dask.core.identity import digest, generator


def test_digest_tells_apart_what_would_concatenate_alike():
    values = [
        ("ab", "c"),
        ("a", "bc"),
        (b"ab", b"c"),
        (np.zeros(4, np.int8),),
        (np.zeros((2, 2), np.int8),),
        (np.zeros(1, np.int32),),
        (1,),
        ("1",),
    ]
    assert len({digest(*value) for value in values}) == len(values)


def test_digest_ignores_key_order_memory_layout_and_numpy_scalars():
    array = np.arange(6).reshape(2, 3)
    assert digest({"a": 1, "b": 2.5}, array) == digest(
        {"b": np.float64(2.5), "a": np.int32(1)}, array.T.copy().T
    )


def test_streams_follow_seed_and_coordinates():
    def first(*arguments):
        return generator(*arguments).random()

    assert first(1, "a") == first(1, "a")
    assert len({first(1, "a"), first(2, "a"), first(1, "b")}) == 3
