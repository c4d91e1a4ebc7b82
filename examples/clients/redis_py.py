"""redis-py, unmodified. Usage: redis_py.py [URL [PROTOCOL]]"""

import sys

import redis

KEYS = BLOOM, COPY, CUCKOO = "example:bloom", "example:copy", "example:cuckoo"
SKETCHES = CMS, CMS_SUM, TOPK, DIGEST, DIGEST_SUM = [
    f"example:{{sketch}}:{name}" for name in ("cms", "cms-sum", "topk", "digest", "digest-sum")
]


def field(info: object, key: bytes, attribute: str) -> object:
    """redis-py returns INFO as a dict in RESP3, and as an object in RESP2."""
    return info[key] if isinstance(info, dict) else getattr(info, attribute)


def text(names: list[bytes | str | int | float | None]) -> list[str | float | None]:
    """redis-py decodes top-k names in RESP2 only."""
    return [name.decode() if isinstance(name, bytes) else name for name in names]


def use_sketches(client: redis.Redis, protocol: int) -> None:
    cms = client.cms()
    cms.initbyprob(CMS, 0.001, 0.01)
    cms.initbydim(CMS_SUM, 2000, 7)
    assert cms.incrby(CMS, ["辰东", "遮天"], [5, 2]) == [5, 2]
    cms.merge(CMS_SUM, 1, [CMS], ["3"])
    assert cms.query(CMS_SUM, "辰东", "完美世界") == [15, 0]
    assert field(cms.info(CMS_SUM), b"count", "count") == 21

    topk = client.topk()
    topk.reserve(TOPK, 2, 100, 4, 0.9)
    assert topk.add(TOPK, "/", "/", "/help") == [None, None, None]
    assert text(topk.incrby(TOPK, ["/cart"], [7])) == ["/help"]
    assert topk.query(TOPK, "/", "/help") == [1, 0]
    assert topk.count(TOPK, "/cart") == [7]
    assert text(topk.list(TOPK, withcount=True)) == ["/cart", 7, "/", 2]
    assert field(topk.info(TOPK), b"decay", "decay") == (0.9 if protocol == 3 else b"0.9")

    digest = client.tdigest()
    digest.create(DIGEST, 200)
    digest.add(DIGEST, [1, 2, 3, 4.5])
    digest.merge(DIGEST_SUM, 1, DIGEST, compression=50, override=True)
    assert (digest.min(DIGEST), digest.max(DIGEST)) == (1, 4.5)
    assert digest.quantile(DIGEST, 0.5, 0.99) == [3, 4.5]
    assert digest.cdf(DIGEST, 2.5) == [0.5]
    assert (digest.rank(DIGEST, 3), digest.revrank(DIGEST, 3)) == ([2], [1])
    assert (digest.byrank(DIGEST, 1), digest.byrevrank(DIGEST, 1)) == ([2], [3])
    assert digest.trimmed_mean(DIGEST, 0.25, 0.75) == 2.5
    assert field(digest.info(DIGEST_SUM), b"Compression", "compression") == 50
    digest.reset(DIGEST)
    assert digest.rank(DIGEST, 3) == [-2]


def main(url: str = "redis://127.0.0.1:6379/", protocol: str = "2") -> None:
    client = redis.Redis.from_url(url, protocol=int(protocol))
    client.delete(*KEYS, *SKETCHES)

    bf = client.bf()
    bf.reserve(BLOOM, 0.001, 1000)
    assert bf.add(BLOOM, "斗罗大陆")
    assert bf.madd(BLOOM, "辰东", "斗罗大陆") == [1, 0]
    assert bf.insert(BLOOM, ["遮天"], noCreate=True) == [1]
    assert bf.mexists(BLOOM, "辰东", "我爱吃西红柿") == [1, 0]
    assert bf.card(BLOOM) == 3
    assert field(bf.info(BLOOM), b"Capacity", "capacity") == 1000
    iterator, data = bf.scandump(BLOOM, 0)
    while iterator:
        bf.loadchunk(COPY, iterator, data)
        iterator, data = bf.scandump(BLOOM, iterator)
    assert bf.exists(COPY, "辰东")

    cf = client.cf()
    cf.reserve(CUCKOO, 1000)
    assert cf.add(CUCKOO, "13800138000")
    assert not cf.addnx(CUCKOO, "13800138000")
    assert cf.insert(CUCKOO, ["13800138000", "13900139000"]) == [1, 1]
    assert cf.count(CUCKOO, "13800138000") == 2
    assert cf.delete(CUCKOO, "13900139000")
    assert cf.mexists(CUCKOO, "13800138000", "13900139000") == [1, 0]
    assert field(cf.info(CUCKOO), b"Bucket size", "bucketSize") == 4

    use_sketches(client, int(protocol))

    # Bloomline's own commands go through the client's general method.
    assert client.execute_command("BF.BULKEXISTS", BLOOM, "辰东\n遮天\n完美世界") == 2

    client.delete(*KEYS, *SKETCHES)
    print("ok")


if __name__ == "__main__":
    main(*sys.argv[1:])
