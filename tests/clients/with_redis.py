"""redis-py, with no TLS settings."""

import sys

import redis

host, port = sys.argv[1].rsplit(":", 1)
client = redis.Redis(host=host, port=int(port))
large = bytes(range(256)) * 8000
assert client.pipeline().set("colour", "blue").set("large", large).execute() == [True, True]
assert client.get("large") == large
