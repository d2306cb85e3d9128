"""Keeps many kinds of object. With an argument, prints tracemalloc's bytes for each line."""
import ast
import collections
import decimal
import json
import os
import sys
import tracemalloc

if sys.argv[1:]:
    tracemalloc.start(50)
source = open(collections.__file__).read()
numbers = [number * 1.5 for number in range(20_000)]
words = {str(number): [number] * 3 for number in range(10_000)}
tree = ast.parse(source)
parsed = json.loads(json.dumps(words))
queue = collections.deque(range(30_000))
amounts = [decimal.Decimal(number) / 7 for number in range(5_000)]
lines = (source * 8).splitlines()
if sys.argv[1:]:
    snapshot = tracemalloc.take_snapshot()
    tracemalloc.stop()
    by_line = collections.Counter()
    for trace in snapshot.traces:
        own = [frame.lineno for frame in trace.traceback if frame.filename == __file__]
        by_line[own[-1] if own else 0] += trace.size
    print(json.dumps(by_line), flush=True)
os._exit(0)
