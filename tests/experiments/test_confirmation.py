from tracker.document import Result
from tracker.experiments.confirmation import cases_behind


def key(workload="rnn", **params):
    return Result(workload=workload, params=params).key


def test_an_exponent_stands_for_the_sizes_of_its_own_sweep():
    sizes = [key(T=16, layers=1), key(T=64, layers=1), key(layers=1)]
    others = [
        key(T=32, layers=1),
        key(T=16, layers=2),
        key(T=16, layers=1, backward=True),
        key("gru", T=16, layers=1),
    ]
    assert cases_behind([key(T=[8, 16, 64], layers=1)], sizes + others) == sizes
    assert cases_behind([sizes[1], key(T=5)], sizes + others) == [sizes[1]]
