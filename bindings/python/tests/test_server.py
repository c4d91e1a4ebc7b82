from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import bloomline
import pytest


@pytest.mark.parametrize("shards", [None, 3])
def test_the_blacklist(server, client, shards):
    with client.replace("phones", error=1e-6, shards=shards) as fresh:
        fresh.add_many(iter(range(20_000)))
    phones = client.filter("phones", shards=shards)
    with phones.mirror() as local:
        assert 7 in local and 7 in phones and "x" not in local
        with bloomline.connect(server.url) as other:
            assert other.filter("phones", shards=shards).add("x") is True
        assert "x" in local
        with phones.replace(frozen=True, min_items=2) as fresh:
            fresh.add("a")
            fresh.add_many(["b"])
            assert local.add_many(["meanwhile"]) == [True]
        expected = [False, True, True, True]
        assert local.contains_many([7, "a", "b", "meanwhile"]) == expected
        assert phones.contains_many([7, "a", "b", "meanwhile"]) == expected
        local.sync()
        assert local.stats()["reloads"] >= 1
    assert phones.stats()["shards"] == (shards or 1)


def test_a_mirror_sees_the_add_of_another_process(server, client):
    with client.create("phones").mirror() as local:
        assert server.cli("BF.ADD", "phones", "x") == "1"
        local.sync()
        assert "x" in local
        assert local.stats()["local_lookups"] == 1


def test_a_failed_or_short_replacement_leaves_the_old_list(client):
    phones = client.create("phones", error=1e-6)
    phones.add_many(range(100))
    with pytest.raises(KeyError), phones.replace() as fresh:
        fresh.add_many(range(100, 200))
        raise KeyError
    with pytest.raises(bloomline.TooFew), phones.replace() as fresh:
        fresh.add(100)
    assert phones.contains_many([0, 100]) == [True, False]


def test_a_missing_or_unready_key_is_never_absent(server, client):
    with pytest.raises(bloomline.NotFound):
        client.filter("phones")
    assert "a" in client.filter("phones", guard=True)
    phones = client.create("phones")
    server.cli("FLUSHALL")
    for call in (phones.add, phones.__contains__):
        with pytest.raises(bloomline.NotFound) as caught:
            call("a")
        assert caught.value.outcome == "NotApplied"
    with client.replace("phones") as fresh:
        fresh.add("a")
        with pytest.raises(bloomline.NotReady):
            phones.contains_many(["a"])


def test_create_opens_only_a_filter_with_its_settings(client):
    client.create("seen", error=0.001, capacity=1e3).add("a")
    assert "a" in client.create("seen", error=0.001)
    with pytest.raises(bloomline.AlreadyExists):
        client.create("seen", error=0.1)


def test_a_cuckoo_filter_deletes(client):
    sessions = client.create("sessions", family="cuckoo", error=0.001)
    sessions.add_many(["a", "b"])
    assert sessions.delete("a") is True
    assert sessions.delete_many(["a", "b"]) == [False, True]


def test_simultaneous_picks_never_share_an_item(client):
    shown = client.create("shown", error=1e-5, window=timedelta(days=7))
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda _: shown.pick_new(range(100), 5), range(8)))
    assert sorted(sum(pages, [])) == list(range(40))


def test_a_mirror_without_its_server_is_stale_unless_that_is_allowed(own_server, wait_until):
    with bloomline.connect(own_server.url, retry_for=0.1) as client:
        phones = client.create("phones")
        strict, lenient = phones.mirror(), phones.mirror(max_stale=float("inf"))
        own_server.stop()
        wait_until(lambda: not strict.stats()["current"])
        with pytest.raises(bloomline.Stale):
            strict.__contains__("a")
        assert "a" not in lenient
        with pytest.raises(ConnectionError):
            phones.add("a")
