"""Decodes pprof without repairing it. `go tool pprof` renumbers IDs, which hides their faults."""

import gzip
from collections import defaultdict
from types import SimpleNamespace


def varints(data):
    numbers, position = [], 0
    while position < len(data):
        number, position = varint(data, position)
        numbers.append(number)
    return numbers


def varint(data, position):
    number = shift = 0
    while data[position] & 0x80:
        number |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    number |= data[position] << shift
    return number - (number >> 63 << 64), position + 1


def fields(data):
    """The values of a protobuf message, as a list for each field number."""
    found, position = defaultdict(list), 0
    while position < len(data):
        tag, position = varint(data, position)
        value, position = varint(data, position)
        if tag & 7 == 2:
            value, position = data[position : position + value], position + value
        found[tag >> 3].append(value)
    return found


def number(message, field):
    return message[field][-1] if message[field] else 0


def decode(body):
    profile = fields(gzip.decompress(body))
    strings = [string.decode() for string in profile[6]]

    def messages(parent, field):
        return [fields(data) for data in parent[field]]

    def pairs(parent, field):
        return [(strings[number(m, 1)], strings[number(m, 2)]) for m in messages(parent, field)]

    return SimpleNamespace(
        strings=strings,
        types=pairs(profile, 1),
        period_type=pairs(profile, 11),
        time_ns=number(profile, 9),
        duration_ns=number(profile, 10),
        mapping_ids=[number(m, 1) for m in messages(profile, 3)],
        function_ids=[number(m, 1) for m in messages(profile, 5)],
        function_names=[strings[number(m, 2)] for m in messages(profile, 5)],
        locations=[
            SimpleNamespace(
                id=number(m, 1),
                mapping=number(m, 2),
                address=number(m, 3),
                functions=[number(line, 1) for line in messages(m, 4)],
            )
            for m in messages(profile, 4)
        ],
        samples=[
            SimpleNamespace(locations=varints(m[1][0]), values=varints(m[2][0]), labels=pairs(m, 3))
            for m in messages(profile, 2)
        ],
    )
