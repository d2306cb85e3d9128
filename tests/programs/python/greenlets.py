"""Greenlets are started from many depths, and then keep 2,000,000 bytes while they take turns."""
import os
import sys

import greenlet

kept = [None] * 200
hub = greenlet.getcurrent()


def work(number):
    for turn in range(20):
        kept[number * 20 + turn] = bytes(10_000 - sys.getsizeof(b""))  # kept
        hub.switch()


def at_depth(depth, function):
    return sorted([0], key=lambda _: at_depth(depth - 1, function) or 0)[0] if depth else function()


workers = [greenlet.greenlet(work) for _ in range(10)]
for turn in range(20):
    for number, worker in enumerate(workers):
        at_depth((number + turn) % 7, lambda: worker.switch(number))
os._exit(0)
