"""redis-py, unmodified. Usage: redis_py.py [URL [PROTOCOL]]"""

import sys

import redis

KEYS = BLOOM, COPY, CUCKOO = "example:bloom", "example:copy", "example:cuckoo"


def field(info: object, key: bytes, attribute: str) -> object:
    """redis-py returns INFO as a dict in RESP3, and as an object in RESP2."""
    return info[key] if isinstance(info, dict) else getattr(info, attribute)


def main(url: str = "redis://127.0.0.1:6379/", protocol: str = "2") -> None:
    client = redis.Redis.from_url(url, protocol=int(protocol))
    client.delete(*KEYS)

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
    assert field(cf.info(CUCKOO), b"Bucket size", "bucketSize") == 2

    # Bloomline's own commands go through the client's general method.
    assert client.execute_command("BF.BULKEXISTS", BLOOM, "辰东\n遮天\n完美世界") == 2

    client.delete(*KEYS)
    print("ok")


if __name__ == "__main__":
    main(*sys.argv[1:])
