"""N one-turn cases with a check of their text, on Inspect AI."""

from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from measure import DB, N, measured

task = Task(
    dataset=[Sample(input=f"Where is order {number}?", target="five days") for number in range(N)], scorer=includes()
)
with measured():
    (log,) = eval(
        task,
        model="openai/agent",
        model_args={"responses_api": False},
        max_connections=100,
        display="none",
        log_dir=str(Path(DB).with_name("logs")),
    )
assert log.results and log.results.scores[0].metrics["accuracy"].value == 1, log.error
