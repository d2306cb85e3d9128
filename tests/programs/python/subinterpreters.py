"""Three interpreters, each with a thread of its own, keep 5,000 objects of 200 bytes each."""
import os
from concurrent import interpreters
from threading import Thread

SCRIPT = """import sys
kept = [None] * 5000; indexes = list(range(5000)); size = 200 - sys.getsizeof(b'')
for index in indexes: kept[index] = bytes(size)
"""
others = [interpreters.create() for _ in range(3)]
threads = [Thread(target=other.exec, args=[SCRIPT]) for other in others]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
os._exit(0)
