"""Several workers and the disk's threads at once, for the sanitizers as much as for the result."""

import collections
import http.client
import random
from concurrent.futures import ThreadPoolExecutor

from caching import config

from harness.bodies import BLOCK

SIZES = (0, 100, 70_000, 300_000, 900_000)
CONTROLS = ("max-age=100", "no-cache", "max-age=0, stale-while-revalidate=100", "private")
DIRECTIVES = "proxy_cache_lock on; proxy_cache_revalidate on;"


def body_of(number, version):
    return ((b"%d %d " % (number, version) + BLOCK) * 15)[: SIZES[number % len(SIZES)]]


def configure(size):
    return config(DIRECTIVES, f"max_size={size} memory=300k", http="worker_processes 4;")


def test_no_client_gets_a_wrong_or_a_purged_body_while_everything_changes(edge, upstream):
    versions, purged_up_to = [0] * 20, [0] * 20

    def origin(request):
        number = int(request.target[1:])
        version = versions[number]
        headers = {"Cache-Control": CONTROLS[number % 4], "ETag": f'"{version}"'}
        headers["Cache-Tag"] = f"tag{number}"
        if request.headers.get("if-none-match") == headers["ETag"]:
            return request.respond(304, headers=headers)
        body = body_of(number, version)
        request.respond(200, [body[:1000], body[1000:]] if version % 2 else body, headers)

    server = edge(configure("3m"), backend=upstream(origin).url)

    def ask(method, number, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", server.endpoint.http_port, 20)
        connection.request(method, f"/{number}", headers=headers)
        return connection, connection.getresponse()

    def read(seed):
        chance, statuses = random.Random(seed), collections.Counter()
        for _ in range(120):
            number = chance.randrange(len(versions))
            least = purged_up_to[number]
            connection, response = ask("GET", number)
            version = int(response.headers["etag"].strip('"'))
            assert version >= least
            assert chance.random() < 0.1 or response.read() == body_of(number, version)
            statuses[response.headers["x-cache"]] += 1
            connection.close()
        return statuses

    with ThreadPoolExecutor(6) as pool:
        readers, chance = [pool.submit(read, seed) for seed in range(6)], random.Random(0)
        for turn in range(60):
            number = chance.randrange(len(versions))
            versions[number] += 1
            tags = {"Cache-Tag": f"tag{number}"} if turn % 2 else {}
            connection, response = ask("PURGE", number, **tags)
            connection.close()
            assert response.status == 204
            purged_up_to[number] = versions[number]
            if turn % 10 == 0:
                assert server.reload(configure(chance.choice(["2m", "9m"])))
        statuses = sum((reader.result() for reader in readers), collections.Counter())
    assert statuses.keys() >= {"HIT", "MISS", "REVALIDATED", "STALE"}
    assert "[error]" not in server.stderr
