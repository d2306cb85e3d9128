"""Holds 8 MB from one line, and exits without freeing it."""

import os


class Cache:
    def fill(self):
        self.data = bytearray(8_000_000)


cache = Cache()
cache.fill()
os._exit(0)
