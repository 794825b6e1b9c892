"""The official OpenAI package against a served team. The arguments are the origin and a phase of `protocols.rs`."""

import sys
from collections.abc import Generator

import openai

origin, phase = sys.argv[1:]
client = openai.OpenAI(base_url=f"{origin}/v1", api_key="letmein")


def stream_text(text: str, headers: dict[str, str]) -> Generator[str, None, None]:
    with client.chat.completions.create(
        model="team", messages=[{"role": "user", "content": text}], stream=True, extra_headers=headers
    ) as stream:
        yield from filter(None, (chunk.choices[0].delta.content for chunk in stream))


crash_headers = {"X-Consort-Thread": "crash", "Idempotency-Key": "k"}
if phase == "converse":
    assert "".join(stream_text("Look", {})) == "One moment.\n\nIt is settled."
    assert 'Run refund {"order":"A1"}?' in "".join(stream_text("Refund", {"X-Consort-Thread": "t"}))
    assert "".join(stream_text("Yes.", {"X-Consort-Thread": "t"})) == "It is settled."
    chunks = stream_text("Hang", {})
    assert next(chunks) == "One moment."
    chunks.close()
elif phase == "crash":
    try:
        received = "".join(stream_text("Crash", crash_headers))
    except Exception as error:
        print(repr(error))
    else:
        raise AssertionError(f"the stream ended without an error: {received}")
else:
    assert "".join(stream_text("Crash", crash_headers)) == "It is settled."
