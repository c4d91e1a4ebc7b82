import copy
import enum
import pickle

import bloomline
import pytest
from bloomline import Filter


@pytest.mark.parametrize("capacity", [None, 100, 20_000])
def test_it_holds_its_items_and_its_rate_whatever_its_capacity(capacity):
    alone = Filter(error=0.01, capacity=capacity)
    assert sum(alone.add_many(range(20_000))) > 19_700
    assert all(alone.contains_many(str(number) for number in range(20_000)))
    assert sum(alone.contains_many(range(20_000, 40_000))) < 260
    assert alone.stats()["error_target"] == 0.01


def test_every_spelling_of_an_item_is_the_same_item():
    class Code(enum.IntEnum):
        ANSWER = 42

    class Text(str):
        pass

    class Integer:
        def __index__(self):
            return 42

    alone = Filter(1e-6)
    assert alone.add(42) is True
    spellings = ["42", b"42", bytearray(b"42"), memoryview(b"4-2")[::2], Code.ANSWER]
    for same in [*spellings, Text("42"), Integer()]:
        assert same in alone
        assert alone.add(same) is False
    alone.add(-(10**30))
    assert "-1" + "0" * 30 in alone
    assert "042" not in alone


@pytest.mark.parametrize("bad", [None, True, 1.0, ["a"], object()])
def test_other_types_are_refused_and_nothing_is_added(bad):
    alone = Filter()
    for call in (alone.add, alone.__contains__, lambda it: alone.add_many(["a", it])):
        with pytest.raises(TypeError, match=f"not {type(bad).__name__}") as caught:
            call(bad)
        assert isinstance(caught.value, bloomline.Error)
    assert "a" not in alone


def test_a_string_that_is_not_unicode_is_refused():
    for call in (Filter().add, Filter().__contains__, lambda it: Filter().add_many([it])):
        with pytest.raises(bloomline.InvalidArgument, match="not valid Unicode"):
            call("a\ud83d")


@pytest.mark.parametrize("bad", ["abc", b"abc", 7])
def test_one_item_is_not_a_batch(bad):
    with pytest.raises(TypeError, match="iterable of items"):
        Filter().add_many(bad)


@pytest.mark.parametrize(
    "settings", [{"error": 0}, {"error": float("nan")}, {"capacity": -1}, {"capacity": 2**63}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match="error|capacity"):
        Filter(**settings)


def test_files_pickles_and_copies_are_independent_filters(tmp_path):
    alone, path = Filter(1e-6), tmp_path / "caf\udce9.filter"
    alone.add("a")
    alone.save(path)
    others = [Filter.open(path), pickle.loads(pickle.dumps(alone)), copy.copy(alone)]
    alone.add("b")
    assert [other.contains_many(["a", "b"]) for other in others] == [[True, False]] * 3


def test_bad_files_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        Filter.open(tmp_path / "missing")
    with pytest.raises(bloomline.Error) as caught:
        Filter.from_bytes(Filter().to_bytes()[:-1])
    assert pickle.loads(pickle.dumps(caught.value)).kind == "InvalidData"
