"""Talks to a served team with the official package. The argument is the base URL."""

import sys
from collections.abc import Callable

import openai
from openai.types.chat import ChatCompletionMessageParam

MESSAGES: list[ChatCompletionMessageParam] = [{"role": "user", "content": "Refund A1"}]


def refused(kind: type[openai.APIStatusError], call: Callable[[], object]) -> openai.APIStatusError:
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"no {kind}")


client = openai.OpenAI(base_url=sys.argv[1], api_key="letmein")
assert [model.id for model in client.models.list()] == ["team"]

whole = client.chat.completions.create(model="team", messages=MESSAGES, temperature=0.2)
answer = whole.choices[0].message.content
assert answer and answer.startswith("Refunded.") and whole.usage and whole.usage.total_tokens == 330

with client.chat.completions.stream(model="team", messages=MESSAGES, stream_options={"include_usage": True}) as stream:
    streamed = stream.get_final_completion()
assert (streamed.choices[0].message.content, streamed.usage) == (answer, whole.usage)

error = refused(openai.BadRequestError, lambda: client.chat.completions.create(model="team", messages=MESSAGES, n=2))
assert error.param == "n"
refused(openai.NotFoundError, lambda: client.models.retrieve("other"))
refused(openai.AuthenticationError, lambda: client.with_options(api_key="wrong").models.list())
print("ok")
