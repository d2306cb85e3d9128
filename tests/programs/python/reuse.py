"""Keeps containers while another line makes and drops the same kinds. Then drops deep nests."""
import os
import sys

COUNT = 5000
tuples, lists, dicts = [None] * COUNT, [None] * COUNT, [None] * COUNT


def churn(number):
    return len([((number, each), [], {}) for each in range(5)])


for number in range(COUNT):
    churn(number)
    tuples[number] = (None, sys)  # tuple
    lists[number] = []  # list
    dicts[number] = {}  # dict

for wrap in [lambda inner: (inner,), lambda inner: [inner], lambda inner: {0: inner}]:
    nest = None
    for _ in range(50_000):
        nest = wrap(nest)
del nest
print(*(COUNT * sys.getsizeof(each[0]) for each in (tuples, lists, dicts)), flush=True)
os._exit(0)
