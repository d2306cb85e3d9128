"""Takes random ways through Python and C, and prints what Python says it leaked on each.

Ways recur and differ in little, so every shortcut by which stacks are recognized is tried.
"""
import collections
import json
import random
import sys
import threading

import extension

leaked = collections.Counter()
lock = threading.Lock()


def note(size):
    way, frame = [], sys._getframe(1)
    while frame:
        way.append(f"{frame.f_code.co_name}:{frame.f_lineno}")
        frame = frame.f_back
    with lock:
        leaked[" ".join(way)] += size
    return size


def direct(way):
    if way[0] is direct:
        return go(way)
    return go(way)


def through_c(way):
    return extension.call_back(go, way)


def through_builtin(way):
    return sorted([way], key=go)


def generate(way):
    yield go(way)


def through_generator(way):
    for _ in generate(way):
        pass


class Made:
    def __init__(self, way):
        go(way)


def go(way):
    if len(way) > 1:
        return way[1](way[1:])
    extension.leak(note(random.randrange(1, 100)))


def wander(seed):
    chance = random.Random(seed)
    steps = [direct, through_c, through_builtin, through_generator, Made]
    for _ in range(1500):
        go(chance.choices(steps, k=chance.choice([1, 2, 2, 3, 3, 3, 4, 4, 4, 6])))


threads = [threading.Thread(target=wander, args=[seed]) for seed in range(2)]
for thread in threads:
    thread.start()
wander(2)
for thread in threads:
    thread.join()
print(json.dumps(leaked))
