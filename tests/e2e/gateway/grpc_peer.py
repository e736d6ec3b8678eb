"""A gRPC server and client on the system's grpcio, with bytes for messages.

grpc_peer.py serve ADDRESS [CERTIFICATE KEY]
grpc_peer.py SCENARIO ADDRESS [AUTHORITIES]    prints what it saw, as JSON
"""

import concurrent.futures
import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

import grpc

cancelled = threading.Event()
health = {"": 1}


def unary(request, context):
    metadata = dict(context.invocation_metadata())
    context.send_initial_metadata([("x-first", metadata.get("x-name", "nobody"))])
    context.set_trailing_metadata([("x-last-bin", b"\0\xff")])
    return request[::-1]


def count(request, _):
    yield from (b"%d" % number for number in range(int(request)))


def total(requests, _):
    return b"%d" % sum(map(len, requests))


def echo(requests, _):
    yield from requests


def fail(_, context):
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing: 100%")


def hang(_, context):
    context.add_callback(cancelled.set)
    yield b"started"
    cancelled.wait(30)


def was_cancelled(*_):
    return b"yes" if cancelled.wait(10) else b"no"


def die(*_):
    yield b"last words"
    time.sleep(0.2)
    os._exit(0)


def set_health(request, _):
    health[""] = int(request)
    return b""


def check_health(request, context):
    service = request[2:].decode()
    if service not in health:
        context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
    return bytes([8, health[service]])


def serve(address, certificate=None, key=None):
    methods = {
        "Unary": grpc.unary_unary_rpc_method_handler(unary),
        "Count": grpc.unary_stream_rpc_method_handler(count),
        "Total": grpc.stream_unary_rpc_method_handler(total),
        "Echo": grpc.stream_stream_rpc_method_handler(echo),
        "Fail": grpc.unary_unary_rpc_method_handler(fail),
        "Hang": grpc.unary_stream_rpc_method_handler(hang),
        "WasCancelled": grpc.unary_unary_rpc_method_handler(was_cancelled),
        "Die": grpc.unary_stream_rpc_method_handler(die),
        "SetHealth": grpc.unary_unary_rpc_method_handler(set_health),
    }
    checks = {"Check": grpc.unary_unary_rpc_method_handler(check_health)}
    handlers = [
        grpc.method_handlers_generic_handler("Test", methods),
        grpc.method_handlers_generic_handler("grpc.health.v1.Health", checks),
    ]
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(8), handlers)
    if certificate:
        pair = (Path(key).read_bytes(), Path(certificate).read_bytes())
        server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    else:
        server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()


def error_of(call):
    try:
        call()
    except grpc.RpcError as error:
        return [error.code().name, error.details()]
    return None


def conversation(channel):
    """Each message waits for the echo of the one before."""
    outgoing = queue.Queue()
    replies = channel.stream_stream("/Test/Echo")(iter(outgoing.get, None))
    heard = [outgoing.put(word) or next(replies).decode() for word in (b"a", b"b", b"c")]
    outgoing.put(None)
    return heard + list(replies)


def four_kinds(channel):
    reply, call = channel.unary_unary("/Test/Unary").with_call(b"abc", metadata=[("x-name", "ann")])
    return {
        "unary": reply.decode(),
        "first": dict(call.initial_metadata())["x-first"],
        "last": dict(call.trailing_metadata())["x-last-bin"].hex(),
        "count": [each.decode() for each in channel.unary_stream("/Test/Count")(b"3")],
        "total": int(channel.stream_unary("/Test/Total")(bytes(1 << 20) for _ in range(5))),
        "conversation": conversation(channel),
        "error": error_of(lambda: channel.unary_unary("/Test/Fail")(b"")),
    }


def cancellation(channel):
    replies = channel.unary_stream("/Test/Hang")(b"")
    next(replies)
    replies.cancel()
    return channel.unary_unary("/Test/WasCancelled")(b"").decode()


def death(channel):
    heard = []
    replies = channel.unary_stream("/Test/Die")(b"")
    return [error_of(lambda: [heard.append(each.decode()) for each in replies]), heard]


def refusals(channel):
    paths = ["/Denied/A", "/Secret/A", "/Down/A", "/Small/A", "/Paged/A", "/Nowhere/A"]
    return [error_of(lambda path=path: channel.unary_unary(path)(bytes(2000)))[0] for path in paths]


def gigabyte(channel):
    """Half goes each way. Sending keeps only a few messages ahead of the echo."""
    ahead = threading.Semaphore(8)
    messages = (ahead.acquire() and bytes(1 << 20) for _ in range(512))
    replies = channel.stream_stream("/Test/Echo")(messages)
    return sum(ahead.release() or len(each) for each in replies)


def main(command, address, *files):
    if command == "serve":
        return serve(address, *files)
    if files:
        credentials = grpc.ssl_channel_credentials(Path(files[0]).read_bytes())
        channel = grpc.secure_channel(address, credentials)
    else:
        channel = grpc.insecure_channel(address)
    return print(json.dumps(globals()[command](channel)))


if __name__ == "__main__":
    main(*sys.argv[1:])
