"""Each action of the page affects only what it was shown for, and happens once."""

import unittest

from page_support import LARGE_ID, ModelHandler, PageTestCase
from playwright.sync_api import Route, expect

CLICK_GAPS_MS = (50, 150, 300, 500)
MESSAGE = "Refund A1, B2 and C3"


class Approvals(PageTestCase):
    def list_answers(self, thread: str) -> list[str]:
        self.wait_until(lambda: self.read_thread(thread)["state"] == "waiting")
        return [question["answer"] for question in self.read_thread(thread)["runs"][0]["questions"]]

    def test_double_click_on_approve_runs_one_refund(self) -> None:
        for index, gap_ms in enumerate(CLICK_GAPS_MS * 2):
            thread, is_inbox = f"t{index}", index >= len(CLICK_GAPS_MS)
            self.start_run("support", thread, MESSAGE, "waiting")
            self.open_page("view=inbox" if is_inbox else f"thread={thread}")
            expect(self.page.get_by_role("heading", name=thread, exact=True)).to_be_visible()
            expect(self.page.locator(".question")).to_have_count(3)
            self.double_click(self.find_button("Approve").first, gap_ms)
            expect(self.page.locator(".question")).to_have_count(2)
            expect(self.find_button("Approve").first).to_be_enabled()
            self.assertEqual(self.list_answers(thread), ["approve"], gap_ms)
            self.assertEqual([refund["order"] for refund in self.list_refunds()], ["A1"] * (index + 1), gap_ms)
            self.request_json(f"api/threads/{thread}/abandon", {})

    def test_double_click_on_reject_runs_no_refund(self) -> None:
        for gap_ms in CLICK_GAPS_MS:
            self.start_run("support", f"t{gap_ms}", MESSAGE, "waiting")
            self.open_page(f"thread=t{gap_ms}")
            expect(self.page.locator(".question")).to_have_count(3)
            self.double_click(self.find_button("Reject").first, gap_ms)
            self.double_click(self.find_button("Reject the call"), gap_ms)
            expect(self.page.locator(".question")).to_have_count(2)
            expect(self.find_button("Approve").first).to_be_enabled()
            self.assertEqual((self.list_answers(f"t{gap_ms}"), self.list_refunds()), (["reject"], []))

    def test_a_question_that_moves_under_the_pointer_cannot_be_approved_at_once(self) -> None:
        self.start_run("support", "t", MESSAGE, "waiting")
        self.open_page("thread=t")
        expect(self.find_button("Approve").first).to_be_enabled()
        # A click in the first frame in which another operator's answer has removed the first card.
        self.page.evaluate("""() => {
            const findButtons = () => document.querySelectorAll(".question .primary");
            const clickButton = () => { window.clicked = true; findButtons()[0].click(); };
            const check = () => findButtons().length === 2 ? clickButton() : requestAnimationFrame(check);
            check();
        }""")
        question_id = self.read_thread("t")["runs"][0]["result"]["waiting"][0]["id"]
        self.request_json("api/threads/t/answers", {"answers": {question_id: "reject"}})
        expect(self.page.locator(".question")).to_have_count(2)
        expect(self.find_button("Approve").first).to_be_enabled()
        self.assertTrue(self.page.evaluate("window.clicked"))
        self.assertEqual((self.list_answers("t"), self.list_refunds()), (["reject"], []))

    def test_other_questions_and_edits_stay_while_an_approved_call_runs(self) -> None:
        (self.directory / "hold").touch()
        self.start_run("support", "t", f"{MESSAGE} verbosely", "waiting")
        self.open_page("thread=t")
        expect(self.find_question("A1").get_by_text("amount")).to_be_in_viewport()
        expect(self.find_button("Approve").first).to_be_in_viewport()
        self.find_button("Edit", self.find_question("B2")).click()
        editor = self.page.get_by_label("Arguments, as JSON")
        editor.fill(editor.input_value().replace('"amount": 25', '"amount": 10'))
        self.find_button("Approve", self.find_question("A1")).click()
        expect(self.page.locator("header .state")).to_have_text("running")
        expect(self.page.locator(".question")).to_have_count(2)

        self.page.reload()
        self.find_button("Approve with these").click()
        expect(self.page.locator(".answered")).to_contain_text("Approved with")
        self.assertEqual(self.request_json("api/inbox")["question_count"], 1)
        (self.directory / "hold").unlink()
        self.wait_until(lambda: len(self.list_refunds()) == 2)
        refunds = [(refund["order"], refund["amount"], refund["id"]) for refund in self.list_refunds()]
        self.assertEqual(refunds, [("A1", 25, LARGE_ID), ("B2", 10, LARGE_ID)])

    def test_an_error_is_beside_its_question_and_does_not_follow_to_another_thread(self) -> None:
        for thread in "ab":
            self.start_run("support", thread, "Refund A1", "waiting")
        self.open_page("thread=a")
        self.page.get_by_label("Message").fill("A draft for a")
        self.find_button("Edit").click()
        self.page.get_by_label("Arguments, as JSON").fill("approve")
        self.find_button("Approve with these").click()
        expect(self.page.locator(".question").get_by_role("alert")).to_contain_text("must be a JSON object")
        self.open_page("thread=..")
        expect(self.page.get_by_role("alert")).to_contain_text("cannot address")
        self.open_page("thread=b")
        expect(self.find_button("Approve")).to_be_visible()
        expect(self.page.get_by_role("alert")).to_have_count(0)
        expect(self.page.get_by_label("Message")).to_have_value("")
        self.open_page("thread=a")
        expect(self.page.get_by_label("Message")).to_have_value("A draft for a")
        self.assertEqual(self.list_refunds(), [])

    def test_an_answer_keeps_the_order_of_the_inbox(self) -> None:
        for thread in ("older", "newer"):
            self.start_run("support", thread, MESSAGE, "waiting")
        self.open_page("view=inbox")
        self.find_button("Approve").first.click()
        self.wait_until(self.list_refunds)
        self.assertEqual(self.list_answers("older"), ["approve"])
        self.assertEqual([item["thread"] for item in self.request_json("api/inbox")["items"]], ["older", "newer"])

    def test_a_draft_is_shown_after_another_operator_has_answered(self) -> None:
        self.start_run("support", "t", "Refund A1\u202e1", "waiting")
        self.open_page("thread=t")
        self.find_button("Reject").click()
        self.page.get_by_label("Why? (optional)").fill("Too late")
        question_id = self.read_thread("t")["runs"][0]["result"]["waiting"][0]["id"]
        self.request_json("api/threads/t/answers", {"answers": {question_id: "approve"}})
        expect(self.page.locator(".run").get_by_role("status")).to_contain_text("you had a draft: Too late")
        expect(self.page.locator(".remark")).to_contain_text("A1\\u{202e}1")

    def test_a_conversation_needs_only_the_keyboard(self) -> None:
        self.open_page()
        self.page.get_by_label("Team", exact=True).select_option("support")
        self.page.get_by_label("Message").press_sequentially("Refund <b>A1</b> A1\n")
        expect(self.find_button("Approve")).to_be_enabled()
        expect(self.page.locator(".user")).to_have_text("Refund <b>A1</b> A1")
        expect(self.page.get_by_label("Message")).to_be_focused()
        for _ in ("Reject", "Edit", "Approve"):
            self.page.keyboard.press("Shift+Tab")
        expect(self.find_button("Approve")).to_be_enabled()
        self.page.keyboard.press("Enter")
        expect(self.page.locator(".ending .state")).to_have_text("done")
        self.page.keyboard.press("/")
        expect(self.page.get_by_label("Search text")).to_be_focused()
        self.assertEqual((len(self.list_refunds()), "token" in self.page.url), (1, False))


class Threads(PageTestCase):
    def delay_requests(self, pattern: str) -> list[Route]:
        routes: list[Route] = []
        self.page.route(pattern, lambda route: routes.append(route))
        return routes

    def test_abandon_asks_first_and_is_never_offered_for_a_thread_that_is_not_shown(self) -> None:
        for thread in "ab":
            self.start_run("support", thread, f"Refund A1 of {thread}", "waiting")
        self.open_page("thread=a")
        expect(self.find_button("Abandon")).to_be_enabled()
        self.delay_requests("**/api/threads/b?*")
        self.page.get_by_role("link", name="Refund A1 of b").click()
        expect(self.find_button("Abandon")).to_have_count(0)
        self.open_page("thread=a")
        self.double_click(self.find_button("Abandon"), 300)
        expect(self.page.get_by_role("dialog")).to_contain_text("Run 1 of the thread a")
        self.assertEqual(self.read_thread("a")["state"], "waiting")
        self.find_button("Abandon the run").click()
        expect(self.page.locator("header .state")).to_have_text("abandoned")
        self.assertEqual(self.read_thread("b")["state"], "waiting")

    def test_double_clicks_send_one_message_and_create_one_fork(self) -> None:
        self.start_run("echo", "t", "First", "done")
        for count, gap_ms in enumerate(CLICK_GAPS_MS, 1):
            self.open_page("thread=t")
            expect(self.page.get_by_role("heading", name="t", exact=True)).to_be_visible()
            self.page.get_by_label("Message").fill(f"Gap {gap_ms}")
            self.double_click(self.find_button("Send"), gap_ms)
            expect(self.page.locator(".ending .done")).to_have_count(count + 1)
            self.double_click(self.find_button("Fork").last, gap_ms)
            self.page.get_by_label("Up to and including step").select_option(index=0)
            self.double_click(self.find_button("Create the fork"), gap_ms)
            expect(self.page.locator(".summary")).to_contain_text("forked from t after step")
            expect(self.page.locator("header .state")).to_have_text("forked")
            expect(self.page.locator(".threads .state", has_text="forked")).to_have_count(count)
            self.assertEqual(self.read_thread("t")["run_count"], count + 1)
        self.find_button("Resume").click()
        expect(self.page.locator("header .state")).to_have_text("done")

    def test_sending_again_after_a_lost_reply_runs_the_message_once(self) -> None:
        def lose_reply(route: Route) -> None:
            route.fetch()
            route.abort()

        self.open_page()
        self.page.route("**/api/runs", lose_reply, times=1)
        self.page.get_by_label("Message").fill("Once")
        self.find_button("Send").click()
        expect(self.page.locator(".composer").get_by_role("alert")).to_contain_text("not answering")
        self.page.reload()
        self.find_button("Send again").click()
        expect(self.page.locator(".said")).to_contain_text("Reply to Once")
        self.assertEqual(
            [self.read_thread(row["thread"])["run_count"] for row in self.request_json("api/threads")], [1]
        )

    def test_a_slow_send_erases_no_text_and_does_not_navigate_back(self) -> None:
        self.start_run("echo", "other", "Other", "done")
        self.open_page()
        routes = self.delay_requests("**/api/runs")
        self.page.get_by_label("Message").press_sequentially("Slow\nNext thought")
        self.page.get_by_role("link", name="Other").click()
        self.page.get_by_label("Message").fill("For the other")
        routes[0].continue_()
        expect(self.page.locator(".threads li")).to_have_count(2)
        expect(self.page.get_by_role("heading", name="other")).to_be_visible()
        expect(self.page.get_by_label("Message")).to_have_value("For the other")
        self.page.get_by_role("link", name="New conversation").click()
        expect(self.page.get_by_label("Message")).to_have_value("Next thought")

    def test_a_running_thread_behind_newer_ones_can_be_stopped_and_its_queue_withdrawn(self) -> None:
        self.start_run("echo", "t", "Answer slowly", "running")
        self.start_run("echo", "t", "Never mind")
        for index in range(60):
            self.start_run("echo", f"newer{index}", "Hello")
        self.open_page("thread=t")
        expect(self.page.locator("header .state")).to_have_text("running")
        self.find_button("Withdraw").click()
        self.find_button("Withdraw the message").click()
        expect(self.page.locator(".queued")).to_have_count(0)
        self.find_button("Stop").click()
        expect(self.page.locator("header .state")).to_have_text("cancelled")
        ModelHandler.release.set()
        self.find_button("Resume").click()
        expect(self.page.locator("header .state")).to_have_text("done")
        self.assertEqual(self.read_thread("t")["run_count"], 1)

    def test_a_proxy_error_clears_and_a_removed_thread_says_so(self) -> None:
        self.start_run("echo", "t", "Hello", "done")
        self.open_page("thread=t")
        expect(self.page.locator(".said")).to_be_visible()
        self.page.route(
            "**/api/threads/t?*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1
        )
        expect(self.page.locator("main").get_by_role("alert")).to_have_text(
            "The server or a proxy answered with status 502."
        )
        expect(self.page.locator(".said")).to_be_visible()
        expect(self.page.get_by_role("alert")).to_have_count(0)
        self.run_cli("threads", "rm", "t")
        expect(self.page.get_by_role("alert")).to_contain_text("has been removed")
        expect(self.page.locator(".said, .composer")).to_have_count(0)

    def test_after_a_restart_a_wrong_token_is_named_and_the_new_link_works(self) -> None:
        self.start_run("support", "t", "Refund A1", "waiting")
        self.open_page("thread=t")
        expect(self.find_button("Approve")).to_be_enabled()
        self.restart_server(["echo"])
        expect(self.page.get_by_role("alert")).to_contain_text("no longer accepts")
        self.page.get_by_label("Operator token").fill("wrong")
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("alert")).to_have_text("That token is wrong.")
        self.check_layouts("sign-in")
        self.open_page("thread=t")
        expect(self.page.locator(".summary")).to_contain_text("No team on this server can continue this thread")
        expect(self.page.get_by_role("alert")).to_have_count(0)
        expect(self.find_button("Send")).to_be_disabled()


if __name__ == "__main__":
    unittest.main()
