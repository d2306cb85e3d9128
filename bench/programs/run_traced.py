"""Runs a script, and ends without freeing what it has kept.

With TRACE set, it prints tracemalloc's live bytes for each line of the script.
"""
import collections
import gc
import json
import os
import runpy
import sys
import tracemalloc

del sys.argv[0]
script = sys.argv[0]
if os.environ.get("TRACE"):
    tracemalloc.start(200)
kept = runpy.run_path(script)
gc.collect()
if tracemalloc.is_tracing():
    snapshot = tracemalloc.take_snapshot()
    tracemalloc.stop()
    by_line: collections.Counter[int] = collections.Counter()
    for statistic in snapshot.statistics("traceback"):
        own = [frame.lineno for frame in statistic.traceback if frame.filename == script]
        if own:
            by_line[own[-1]] += statistic.size
    print(json.dumps(by_line))
sys.stdout.flush()
os._exit(0)
