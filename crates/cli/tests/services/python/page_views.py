"""Each view of the page shows what happened."""

import unittest

from page_support import ModelHandler, PageTestCase
from playwright.sync_api import expect

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


class Conversations(PageTestCase):
    def complete_refund(self, thread: str) -> None:
        self.start_run("support", thread, "Please refund A1.", "waiting", context={"customer": "c42", "plan": "plus"})
        question_id = self.read_thread(thread)["runs"][0]["result"]["waiting"][0]["id"]
        self.request_json(f"api/threads/{thread}/answers", {"answers": {question_id: "approve"}})
        self.wait_until(lambda: self.read_thread(thread)["state"] == "done")

    def test_an_input_shows_its_responder_and_deadline_and_a_timer_has_no_controls(self) -> None:
        self.start_run("survey", "t", "Begin", "waiting")
        self.open_page("thread=t")
        card = self.page.locator(".question")
        for text in ("Which <b>order</b>?", "The user can answer this", "It closes without an answer at"):
            expect(card).to_contain_text(text)
        self.find_button("Answer").click()
        card.get_by_label("The answer").fill("B7")
        self.find_button("Send the answer").click()
        expect(self.page.get_by_text("pause waits until")).to_be_visible()
        expect(card).to_have_count(0)

    def test_a_long_thread_is_read_once_and_earlier_runs_on_demand(self) -> None:
        for index in range(45):
            self.start_run("echo", "t", f"Message {index}", "done")
        reads: list[str] = []
        self.page.on(
            "response",
            lambda response: (
                reads.append(response.url) if "/threads/t" in response.url and response.status == 200 else None
            ),
        )
        self.open_page("thread=t")
        expect(self.page.get_by_text("Reply to Message 44")).to_be_in_viewport()
        with self.page.expect_response(lambda response: response.status == 304):
            pass
        self.assertEqual(len(reads), 1, reads)
        for hidden_count in (25, 5):
            self.find_button(f"Show earlier messages ({hidden_count})").click()
        expect(self.page.locator(".run")).to_have_count(45)

    def test_the_history_and_the_picture_that_a_client_sent_are_shown(self) -> None:
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
        messages = [
            {"role": "user", "content": [{"type": "text", "text": "This arrived broken."}, picture]},
            {"role": "assistant", "content": "Which order was it?"},
            {"role": "user", "content": "Refund A1"},
        ]
        self.request_json(
            "v1/chat/completions",
            {"model": "support", "messages": messages},
            {"Authorization": "Bearer chat", "X-Consort-Thread": "t"},
        )
        self.open_page("thread=t")
        expect(self.page.locator(".earlier")).to_contain_text("This arrived broken.")
        expect(self.page.locator(".earlier .said")).to_contain_text("Which order was it?")
        expect(self.page.locator(".earlier img")).to_have_js_property("naturalWidth", 1)

    def test_markdown_is_rendered_and_markup_stays_text(self) -> None:
        self.complete_refund("t")
        self.open_page("thread=t")
        reply = self.page.locator(".markdown")
        expect(reply.get_by_role("cell", name="$25")).to_be_visible()
        expect(reply.locator("pre code")).to_have_text('print("done")')
        expect(reply).to_contain_text("<script>window.ran = true</script>")
        expect(reply.locator("img, script, a[href^=javascript]")).to_have_count(0)
        self.assertIsNone(self.page.evaluate("window.ran"))
        expect(self.page.locator(".remark")).to_contain_text("Approved at")
        self.start_run("echo", "other", "How do I reset my password?", "done")
        self.start_run("support", "t", "Thanks. B7 was charged twice, too.", "waiting")
        expect(self.find_question("B7")).to_be_visible()
        expect(self.page.locator(".viewport .active")).to_have_text("billing")
        self.check_layouts("conversation")

    def test_a_run_of_the_command_line_does_not_show_the_previous_answer(self) -> None:
        self.start_run("echo", "t", "First", "done")
        self.run_cli("run", "echo.yaml", "Second", "--thread", "t")
        self.open_page("thread=t")
        expect(self.page.get_by_label("Run 2").locator(".said .markdown")).to_have_text(["Reply to Second"])

    def test_concurrent_subtasks_of_one_agent_are_separate_streams(self) -> None:
        self.start_run("regions", "t", "east slowly\nnorth slowly\nsouth slowly", "running")
        self.open_page("thread=t")
        for region in ("east", "north", "south"):
            expect(self.page.locator(".said").get_by_text(f"Reply to {region} slowly", exact=True)).to_have_count(1)
        expect(self.page.locator(".said")).to_have_count(3)

    def test_streaming_keeps_the_selection(self) -> None:
        self.start_run("echo", "t", "First", "done")
        self.open_page("thread=t")
        self.start_run("echo", "t", "Answer slowly")
        for text in ("Reply to First", "Reply to Answer slowly"):
            self.page.get_by_text(text, exact=True).select_text()
            last_block = self.page.locator(".markdown > div", has_text="more")
            expect(last_block).to_contain_text("more " * (last_block.inner_text().count("more") + 10))
            self.assertEqual(self.page.evaluate("getSelection().toString().trim()"), text)
        ModelHandler.release.set()
        expect(self.page.locator(".ending .done")).to_have_count(2)
        expect(self.page.locator(".said")).to_have_count(2)

    def test_failures_and_retries_are_visible(self) -> None:
        self.start_run("echo", "retried", "Be flaky", "done")
        self.start_run("panel", "degraded", "Well?", "done")
        self.open_page("thread=retried")
        expect(self.page.locator(".retry")).to_contain_text("503")
        self.open_page("thread=degraded")
        expect(self.page.locator(".ending .state")).to_have_text("done, with 1 failure")
        expect(self.page.locator(".failure")).to_contain_text("expert failed")

    def test_the_trace_shows_each_call_with_its_request_and_reply(self) -> None:
        self.complete_refund("t")
        self.open_page("thread=t&tab=trace")
        spans = self.page.locator("a.span")
        expect(spans.locator("code")).to_have_text(["openai/triage", "openai/billing", "refund", "openai/billing"])
        expect(spans.first).to_contain_text("110$0.00028")
        spans.nth(2).click()
        expect(self.page.get_by_label("Selected call")).to_contain_text("orderA1amount25refunded")
        spans.nth(3).click()
        for text in ("**Refunded.**", "Handle refunds.", "from refund"):
            expect(self.page.get_by_label("Selected call")).to_contain_text(text)
        self.check_layouts("trace")

    def test_usage_has_charts_by_agent_model_and_tool(self) -> None:
        self.complete_refund("t")
        self.open_page("view=usage")
        expect(self.page.locator("figcaption")).to_have_text(["Calls 3", "Errors 0", "Tokens 330", "Cost $0.00084"])
        self.check_layouts("usage")
        for group, keys in (("model", ["openai/billing", "openai/triage"]), ("tool", ["refund"])):
            self.page.get_by_role("link", name=f"By {group}").click()
            expect(self.page.locator("tbody td:first-child")).to_have_text(keys)
        self.page.get_by_label("Range").select_option("24h")
        expect(self.page.locator(".bars").first.locator("> div")).to_have_count(25)

    def test_a_waiting_thread_is_found_behind_a_thousand_newer_ones(self) -> None:
        self.start_run("support", "old", "I was charged twice for A1.", "waiting", context={"customer": "c42"})
        for index in range(1010):
            self.start_run("echo", f"newer{index}", "Hello")
        self.wait_until(lambda: not self.request_json("api/threads?status=running"))
        self.open_page("offset=950")
        self.page.get_by_role("link", name="Older").click()
        expect(self.page.locator(".threads li").last).to_contain_text("charged twice")
        self.check_layouts("list")
        self.page.get_by_label("Filter by context").fill("customer=c42")
        self.page.keyboard.press("Enter")
        expect(self.page.locator(".threads .title")).to_have_text(["I was charged twice for A1."])
        self.page.get_by_label("Filter by age").fill("soon")
        self.page.keyboard.press("Enter")
        expect(self.page.locator(".threads").get_by_role("alert")).to_contain_text("must be an age")

        self.start_run("support", "verbose", "Refund B2 verbosely", "waiting")
        self.page.get_by_role("link", name="Inbox 2").click()
        expect(self.page.get_by_label("Thread old")).to_contain_text("I was charged twice for A1.customerc42")
        self.check_layouts("inbox")

    def test_a_nested_drawing_is_legible_and_can_be_zoomed(self) -> None:
        self.start_run("nested", "t", "Hello", "done")
        self.open_page("thread=t&tab=team")
        label = self.page.locator(".viewport text", has_text="agent_b0")
        heights = []
        for button in ("Zoom in", "Fit", "Fit"):
            heights.append(label.evaluate("(label) => label.getBoundingClientRect().height"))
            if button == "Zoom in":
                self.check_layouts("team")
            self.find_button(button).click()
        self.assertGreaterEqual(heights[0], 11)
        self.assertEqual(sorted(heights), [heights[2], heights[0], heights[1]])


if __name__ == "__main__":
    unittest.main()
