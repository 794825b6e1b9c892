"""Checks request bodies and stand-in streams against the vendors' published types, and the
requests against each API's rules of order. Arguments: a JSON list of [provider, body], and the streams' folder."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import ollama
from anthropic.types import RawMessageStreamEvent
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter
from typing_extensions import get_type_hints, is_typeddict

Body = dict[str, Any]


def fits(value: Any, kind: Any) -> bool:
    """Unlike pydantic, this refuses unknown keys of a TypedDict, and looks inside an Iterable."""
    kind = getattr(kind, "__value__", kind)
    origin, arguments = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        hints, marked = get_type_hints(kind), get_type_hints(kind, include_extras=True)
        required = {key for key, hint in marked.items() if str(get_origin(hint)).endswith(".Required")}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(fits(item, hints[key]) for key, item in value.items())
        )
    if origin in (Union, UnionType):
        return any(fits(value, choice) for choice in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (dict, Mapping):
        return isinstance(value, dict)
    if origin in (list, Iterable, Sequence):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return isinstance(value, (int, float) if kind is float else kind)


def check_order(roles: Sequence[str], calls: Sequence[list[str]], results: Sequence[list[str]]) -> None:
    """Roles alternate, the user is first and last, and each turn answers the calls of the one before."""
    assert roles[0] == roles[-1] == "user" and all(one != other for one, other in pairwise(roles)), roles
    assert list(results) == [[], *calls[:-1]], (calls, results)


def check_anthropic(body: Body) -> None:
    assert fits(body, MessageCreateParamsStreaming), body
    turns = [turn["content"] for turn in body["messages"]]
    calls = [[block["id"] for block in turn if block["type"] == "tool_use"] for turn in turns]
    results = [
        [block.get("tool_use_id") for block in turn[: len(asked)]]
        for turn, asked in zip(turns, [[], *calls], strict=False)
    ]
    check_order([turn["role"] for turn in body["messages"]], calls, results)
    assert all(re.fullmatch(r"[\w-]+", call) for turn in calls for call in turn)


def check_google(body: Body) -> None:
    assert body.keys() <= {"contents", "systemInstruction", "tools", "generationConfig"}
    gemini.GenerationConfig.model_validate(body["generationConfig"])
    gemini.Content.model_validate(body["systemInstruction"])
    assert gemini.Tool.model_validate(body["tools"][0]).function_declarations
    turns = [gemini.Content.model_validate_json(json.dumps(turn)).parts or [] for turn in body["contents"]]
    calls = [[str(part.function_call.name) for part in turn if part.function_call] for turn in turns]
    results = [[str(part.function_response.name) for part in turn if part.function_response] for turn in turns]
    check_order([turn["role"] for turn in body["contents"]], calls, results)
    assert all(next((part.thought_signature for part in turn if part.function_call), b"none") for turn in turns)


def check_responses(body: Body) -> None:
    assert fits(body, ResponseCreateParamsStreaming), body
    items = body["input"]
    calls, results = (
        [item["call_id"] for item in items if item["type"] == kind]
        for kind in ("function_call", "function_call_output")
    )
    assert calls == results and items[-1].get("role") != "assistant"
    assert all("id" in after for item, after in pairwise(items) if item["type"] == "reasoning")


def check_chat(messages: list[Body]) -> None:
    unanswered: list[str] = []
    for message in messages:
        assert message.get("tool_call_id") == (unanswered.pop(0) if unanswered else None), message
        unanswered += [call["id"] for call in message.get("tool_calls", [])]
    assert not unanswered and messages[-1]["role"] != "assistant"


def check_openai(body: Body) -> None:
    check_chat(body["messages"])
    for message in body["messages"]:
        # Only a compatible server sends this, and only it gets it back.
        message.pop("reasoning_content", None)
    assert fits(body, CompletionCreateParamsStreaming), body


def check_ollama(body: Body) -> None:
    check_chat(body["messages"])
    assert ollama._types.ChatRequest.model_validate(body).options and body["truncate"] is False


PROVIDERS: dict[str, tuple[Callable[[Body], None], Any]] = {
    "anthropic": (check_anthropic, RawMessageStreamEvent),
    "google": (check_google, gemini.GenerateContentResponse),
    "ollama": (check_ollama, ollama.ChatResponse),
    "openai": (check_openai, ChatCompletionChunk),
    "openai-responses": (check_responses, ResponseStreamEvent),
}

requests = json.loads(Path(sys.argv[1]).read_text())
for provider, request in requests:
    PROVIDERS[provider][0](request)
for provider, (_, event) in PROVIDERS.items():
    adapter = TypeAdapter(event)
    for piece in re.findall(r"^(?:data: )?(\{.*\})$", Path(sys.argv[2], f"{provider}.txt").read_text(), re.MULTILINE):
        if json.loads(piece) != {"type": "ping"}:
            adapter.validate_json(piece)
print(f"{len(requests)} requests and {len(PROVIDERS)} streams are valid")
