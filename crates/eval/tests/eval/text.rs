//! Text checks, and those of promptfoo's data sets.

use consort_eval::Expect;

use super::*;

async fn list_reasons(reply: &'static str, expect: Expect) -> Vec<String> {
    let team = from_fn("desk", move |_, _| async move { Ok(reply) });
    Suite::new([Scenario::case("c", "Hi").expect(expect)]).session(team).await.unwrap().reasons
}

#[tokio::test]
async fn text_is_compared_after_normalisation() {
    for (reply, text, is_match) in [
        ("I can’t help", "can't HELP", true),
        ("I can't help", "can’t", true),
        ("Zu\u{308}rich", "ZÜRICH", true),
        ("Zu\u{308}rich", "Zu", false),
        ("In 14\u{a0}days", "14 days", true),
        ("In 14\n  days", "14 days", true),
        ("In 15\u{202f}days", "14 days", false),
        ("3–5 “ﬁles”", "3-5 \"files\"", true),
        ("re\u{ad}fund ＡＢ１", "refund ab1", true),
        ("STRASSE ΟΔΟΣ", "straße οδοσ", true),
        ("10²", "102", false),
    ] {
        assert_eq!(
            list_reasons(reply, Expect::new().contains(text)).await.is_empty(),
            is_match,
            "{reply} {text}"
        );
        assert_eq!(
            list_reasons(reply, Expect::new().not_contains(text)).await.is_empty(),
            !is_match,
            "{reply} {text}"
        );
    }
    for (reply, expression, is_match) in [
        ("can’t", "^can't$", true),
        ("can't", "^can’t$", true),
        ("e\u{301}", "^é$", true),
        ("a", "（a）", false),
        ("A", "a", false),
    ] {
        assert_eq!(
            list_reasons(reply, Expect::new().matches(expression)).await.is_empty(),
            is_match,
            "{reply} {expression}"
        );
    }
}

#[tokio::test]
async fn a_reason_quotes_text_as_it_was_written() {
    assert_eq!(
        list_reasons("No.", Expect::new().contains("नमस्ते O'Brien")).await,
        ["no reply contains \"नमस्ते O'Brien\""]
    );
}

#[tokio::test]
async fn promptfoo_assertions_keep_their_meaning_or_are_rejected_by_name() {
    for (cell, is_passed) in [
        ("Note: two years", true),
        ("two years", false),
        ("contains: two", true),
        ("contains: Two", false),
        ("icontains:TWO", true),
        ("not-icontains: TWO", false),
        ("contains-any: one, two", true),
        ("contains-all: one, two", false),
        ("starts-with: Note", true),
        (r"regex: t\w+ y", true),
        ("is-json", false),
        ("not-is-json", true),
    ] {
        assert_eq!(
            list_reasons("Note: two years", Expect::new().parse_promptfoo_cell(cell).unwrap())
                .await
                .is_empty(),
            is_passed,
            "{cell}"
        );
    }
    for cell in [
        "similar(0.8): two",
        "javascript: output.length > 1",
        "is-sql",
        "not-llm-rubric: x",
        "contains:",
        "file://check.js",
        "equals: {{answer}}",
    ] {
        let error = Expect::new().parse_promptfoo_cell(cell).unwrap_err();
        assert!(error.contains("cannot be checked") || error.contains("needs promptfoo"), "{cell}: {error}");
    }
}
