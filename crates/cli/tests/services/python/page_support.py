"""A real server, a scripted model and a Chromium page for each test. `CONSORT` is the binary's path."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.request
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar

from playwright.sync_api import Browser, Locator, expect, sync_playwright

expect.set_options(timeout=20_000)

LARGE_ID = 9_007_199_254_740_993
MARKDOWN = """**Refunded.** See `R-17` and [the policy](https://shop.invalid/policy).

| Order | Amount |
|---|---:|
| A1 | $25 |

```python
print("done")
```

<img src=x onerror="window.ran = true"><script>window.ran = true</script>
[click](javascript:window.ran=true) ![pixel](http://127.0.0.1:9/pixel.png)"""
REFUND_SCRIPT = 'read call; echo "$call" >> calls; while [ -e hold ]; do sleep 0.02; done; echo refunded'
PRICE = {"price": {"input": 2, "output": 8}}
TEAMS: dict[str, Any] = {
    "support": {
        "models": {"openai/triage": PRICE, "openai/billing": PRICE},
        "tools": {"refund": {"command": ["sh", "-c", REFUND_SCRIPT], "approval": True}},
        "agents": {
            "triage": {"model": "openai/triage"},
            "billing": {"model": "openai/billing", "instructions": "Handle refunds.", "tools": ["refund"]},
            "technical": {"model": "openai/echo"},
        },
        "team": {"agents": ["triage", "billing", "technical"]},
    },
    "echo": {"agents": {"clerk": {"model": "openai/echo"}}},
    "survey": {
        "team": {
            "pattern": "graph",
            "steps": {
                "which": {"ask": "Which <b>order</b>?", "responder": "user", "timeout": "2d", "next": "pause"},
                "pause": {"wait": "1h"},
            },
        }
    },
    "regions": {
        "agents": {"worker": {"model": "openai/echo"}},
        "team": {"pattern": "map_reduce", "agents": ["worker"], "split": "lines"},
    },
    "panel": {
        "agents": {"expert": {"model": "openai/broken"}, "novice": {"model": "openai/echo"}},
        "team": {"pattern": "ensemble", "agents": ["expert", "novice"]},
    },
    "nested": {
        "model": "openai/echo",
        "agents": {f"agent_{group}{member}": {} for group in "abcd" for member in range(4)},
        "team": {
            "pattern": "parallel",
            "agents": [
                {"name": group, "agents": [f"agent_{group}{member}" for member in range(4)]} for group in "abcd"
            ],
        },
    },
}


def format_call(index: int, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"index": index, "id": f"c{index}", "function": {"name": name, "arguments": json.dumps(arguments)}}


class ModelHandler(BaseHTTPRequestHandler):
    """`billing` refunds each order in the message. A message with `slowly` is streamed until `release` is set."""

    release = threading.Event()
    failure_count = 0

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        content = next(message["content"] for message in reversed(body["messages"]) if message["role"] == "user")
        text = content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
        is_flaky = "flaky" in text and ModelHandler.failure_count == 0
        if body["model"] == "broken" or is_flaky:
            ModelHandler.failure_count += 1
            self.send_error(503 if is_flaky else 401)
            return
        self.send_response(200)
        self.end_headers()
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        try:
            for delta in self.generate_deltas(body, text):
                self.wfile.write(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode())
            last_chunk = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}
            self.wfile.write(f"data: {json.dumps(last_chunk)}\n\ndata: [DONE]\n\n".encode())
        except ConnectionError:
            pass  # The run was cancelled.

    def generate_deltas(self, body: dict[str, Any], text: str) -> Iterator[dict[str, Any]]:
        orders = [word.strip(".,") for word in text.split() if word[0].isupper() and word[1:2].isdigit()]
        if body["model"] == "triage":
            time.sleep(0.05)
            yield {"tool_calls": [format_call(0, "transfer_to_billing", {"reason": "a refund"})]}
        elif body["messages"][-1]["role"] == "tool":
            yield {"content": MARKDOWN}
        elif body["model"] == "billing":
            time.sleep(0.1)
            extras = {"note": "Long note. " * 500, "id": LARGE_ID} if "verbosely" in text else {}
            calls = [
                format_call(index, "refund", {**extras, "order": order, "amount": 25})
                for index, order in enumerate(orders)
            ]
            yield {"tool_calls": calls}
        else:
            yield {"content": "Reply"}
            time.sleep(0.02)
            yield {"content": f" to {text.splitlines()[-1]}\n\n"}
            while "slowly" in text and not self.release.wait(0.05):
                yield {"content": "more "}

    def log_message(self, format: str, *args: Any) -> None:
        pass


class PageTestCase(unittest.TestCase):
    browser: ClassVar[Browser]

    @classmethod
    def setUpClass(cls) -> None:
        chromium = shutil.which("chromium")
        assert chromium, "chromium is not on the path"
        cls.browser = cls.enterClassContext(sync_playwright()).chromium.launch(executable_path=chromium)

    def setUp(self) -> None:
        ModelHandler.release, ModelHandler.failure_count = threading.Event(), 0
        model_server = ThreadingHTTPServer(("127.0.0.1", 0), ModelHandler)
        threading.Thread(target=model_server.serve_forever, daemon=True).start()
        self.addCleanup(model_server.server_close)
        self.addCleanup(model_server.shutdown)
        self.addCleanup(ModelHandler.release.set)
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.directory),
            "CONSORT_DB": "threads.db",
            "CONSORT_TOKEN": "chat",
            "OPENAI_API_KEY": "none",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{model_server.server_port}/v1",
        }
        for name, team in TEAMS.items():
            (self.directory / f"{name}.yaml").write_text(json.dumps(team))
        self.start_server(0, list(TEAMS))
        self.addCleanup(lambda: self.stop_server())
        self.page = self.enterContext(self.browser.new_context(viewport={"width": 1280, "height": 800})).new_page()
        self.problems: list[str] = []
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("console", lambda message: self.problems.append(message.text))

    def tearDown(self) -> None:
        # Chromium logs every failed request, and some tests cause them.
        self.assertEqual([problem for problem in self.problems if "Failed to load resource" not in problem], [])

    def start_server(self, port: int, teams: list[str]) -> None:
        log_path = self.directory / "server.log"
        command = [os.environ["CONSORT"], "serve", *(f"{name}.yaml" for name in teams), "--port", str(port)]
        with log_path.open("w") as log:
            self.server = subprocess.Popen(command, cwd=self.directory, env=self.environment, stderr=log)
        self.wait_until(lambda: "\n" in log_path.read_text().partition("#token=")[2])
        link = next(word for word in log_path.read_text().split() if "#token=" in word)
        self.url, _, self.token = link.partition("#token=")

    def stop_server(self) -> None:
        self.server.kill()
        self.server.wait()

    def restart_server(self, teams: list[str]) -> None:
        self.stop_server()
        self.start_server(int(self.url.rstrip("/").rpartition(":")[2]), teams)

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline, "timed out")
            time.sleep(0.02)

    def run_cli(self, *arguments: str) -> None:
        command = [os.environ["CONSORT"], *arguments]
        subprocess.run(command, cwd=self.directory, env=self.environment, capture_output=True, check=True)

    def request_json(self, path: str, body: Any = None, headers: dict[str, str] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Authorization": f"Bearer {self.token}", **(headers or {})}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    def read_thread(self, thread: str) -> Any:
        return self.request_json(f"api/threads/{thread}")

    def start_run(self, team: str, thread: str, message: str, state: str | None = None, **fields: Any) -> None:
        self.request_json("api/runs", {"team": team, "thread": thread, "message": message, **fields})
        self.wait_until(lambda: state is None or self.read_thread(thread)["state"] == state)

    def list_refunds(self) -> list[Any]:
        path = self.directory / "calls"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def open_page(self, route: str = "") -> None:
        self.page.goto(f"{self.url}#token={self.token}&{route}")

    def find_button(self, name: str, parent: Locator | None = None) -> Locator:
        return (parent or self.page).get_by_role("button", name=name, exact=True)

    def find_question(self, order: str) -> Locator:
        return self.page.locator(".question", has=self.page.get_by_text(order, exact=True))

    def double_click(self, button: Locator, gap_ms: int) -> None:
        """Two clicks at one position. The browser does not count them as a double click, which is the harder case."""
        button.hover()
        expect(button).to_be_enabled()
        for delay_ms in (0, gap_ms):
            self.page.wait_for_timeout(delay_ms)
            self.page.mouse.down()
            self.page.mouse.up()

    def check_layouts(self, name: str) -> None:
        """Checks that nothing overflows the page, in light, dark and phone width."""
        for layout, width in (("dark", 1280), ("phone", 375), ("light", 1280)):
            self.page.emulate_media(color_scheme="dark" if layout == "dark" else "light")
            self.page.set_viewport_size({"width": width, "height": 800})
            self.assertTrue(self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), layout)
            if directory := os.environ.get("CONSORT_SCREENSHOTS"):
                self.page.wait_for_timeout(1000)
                self.page.screenshot(path=Path(directory, f"{name}-{layout}.png"))
