"""Write, parse and index mail in asyncio tasks: pure Python, with deep stacks and short lives."""
import asyncio
import collections
import email.message
import email.policy
import sys

index = collections.defaultdict(list)


async def deliver(number):
    message = email.message.EmailMessage()
    message["From"] = f"Sender {number} <sender{number}@example.org>"
    message["To"] = ", ".join(f"reader{each}@example.org" for each in range(number % 5 + 1))
    message["Subject"] = f"Order {number} has shipped"
    message.set_content(" ".join(f"item{number * each % 997}" for each in range(200)))
    await asyncio.sleep(0)
    parsed = email.message_from_bytes(message.as_bytes(), policy=email.policy.default)
    for word in parsed.get_content().split():
        index[word].append(parsed["Subject"] if word.endswith("00") else number)


async def main(count):
    for first in range(0, count, 10):
        await asyncio.gather(*map(deliver, range(first, first + 10)))


asyncio.run(main(int(sys.argv[1])))
print(len(index), "words")
