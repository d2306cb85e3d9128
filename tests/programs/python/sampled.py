"""Each marked line asks for 20,000 blocks of 200 bytes. Only one line keeps them."""
import os
import sys

PAYLOAD = 200 - sys.getsizeof(b"")
kept, buffers = [None] * 20_000, [bytearray(b"x") for _ in range(20_000)]
letter, zeros = b"x", bytes(PAYLOAD)
blocks_before = sys.getallocatedblocks()
for index, buffer in enumerate(buffers):
    letters = letter * PAYLOAD  # malloc
    blank = bytes(PAYLOAD)  # calloc
    buffer *= 199  # realloc
    assert (letters.count(letter), blank, buffer.count(letter)) == (PAYLOAD, zeros, 199)
    kept[index] = bytes(PAYLOAD)  # kept
assert abs(sys.getallocatedblocks() - blocks_before - 20_000) < 100
del buffers
os._exit(0)
