"""Leaks 5,000 objects of 200 bytes for each line that it reads, while other threads churn."""
import ctypes
import sys
import threading
import time

PAYLOAD = 200 - sys.getsizeof(b"")
kept = []


def churn():
    while True:
        eval("[str(number) for number in range(50)]")
        time.sleep(0.001)


def handle():
    batch = [None] * 5000
    for index in range(5000):
        batch[index] = bytes(PAYLOAD)  # leak
    kept.append(batch)


def has_own_allocators():
    name = ctypes.pythonapi._PyMem_GetCurrentAllocatorName
    name.restype = ctypes.c_char_p
    return name() is not None


for _ in range(2):
    threading.Thread(target=churn, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    if line == "unhooked?\n":
        assert has_own_allocators()
    else:
        handle()
    print("ready", flush=True)
