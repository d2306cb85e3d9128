"""Keeps known amounts from every kind of Python code, and is then killed.

A comment names each line that the tests look for. `block` is an object of 200 bytes.
"""
import asyncio
import copy
import os
import signal
import sys
import threading

import extension
import package

PAYLOAD = 200 - sys.getsizeof(b"")
COUNT = 2000
kept = [None] * (40 * COUNT)
slots = iter(list(range(len(kept))))
lock = threading.Lock()


def keep(block):
    with lock:
        kept[next(slots)] = block


class Cache:
    def fill(self):
        for _ in range(COUNT):
            keep(bytes(PAYLOAD))  # method

    def größe_测试(self):
        def inner():
            for _ in range(20):
                keep(bytes(PAYLOAD + 99_800))  # large

        inner()


def grow():
    for _ in range(100):
        buffer = bytearray(10)
        for size in (100, 400, 600, 5000):
            buffer *= size // len(buffer)  # grown
        keep(buffer)


def produce():
    while True:
        yield bytes(PAYLOAD)  # generator


def consume(blocks):
    for _ in range(COUNT):
        keep(next(blocks))


async def handle():
    await asyncio.sleep(0)
    for _ in range(COUNT // 10):
        keep(bytes(PAYLOAD))  # coroutine


async def request():
    await handle()


async def serve():
    await asyncio.gather(*[request() for _ in range(10)])


def work():
    for _ in range(COUNT // 4):
        keep(bytes(PAYLOAD))  # thread
    extension.leak_without_gil(COUNT)  # without the GIL


def through_libraries():
    original = bytearray(1_000_000)
    keep(copy.deepcopy(original))  # standard library
    keep(package.make(1_000_000))  # package


def compile_and_drop():
    """Each code object is likely to get the address of the one before."""
    for number in range(300):
        scope = {}
        source = "\n" * (number % 3) + f"def made_{number % 7}(): return bytes({PAYLOAD})"
        exec(compile(source, f"made_{number % 5}.py", "exec"), scope)
        keep(scope.pop(f"made_{number % 7}")())


def recurse(depth):
    return recurse(depth - 1) if depth else bytes(PAYLOAD + 99_800)  # deep


def in_child():
    for _ in range(COUNT):
        keep(bytes(PAYLOAD))  # child
    os._exit(0)


def main():
    Cache().fill()
    Cache().größe_测试()
    grow()
    consume(produce())
    asyncio.run(serve())
    if not os.fork():
        in_child()
    os.wait()
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    extension.leak(3_000_000)  # extension
    through_libraries()
    compile_and_drop()
    keep(recurse(500))
    os.kill(os.getpid(), signal.SIGKILL)


main()
