//! Detects an English reply that announces a handoff and does not make it.

use crate::pattern::has_word;

const FIRST_PERSON_MARKERS: &[&str] = &["i'll", "i will", "i'm", "i am", "let me", "i've", "i have"];
const NEGATION_MARKERS: &[&str] = &["?", "if ", "not ", "n't ", "unable", "once ", "after "];
/// These mean a handoff if a peer is named after them.
const TRANSFER_PHRASES: &[&str] = &[
    "transfer you",
    "transferring you",
    "transferred you",
    "transferring to",
    "connect you",
    "connecting you",
    "hand you",
    "handing you",
    "hand this",
    "handing this",
    "pass you",
    "passing you",
    "pass this",
    "passing this",
    "forward your",
    "forwarding your",
];
/// These mean a handoff whoever is named.
const UNAMBIGUOUS_TRANSFER_PHRASES: &[&str] = &[
    "transfer you to",
    "transferring you to",
    "transfer you now",
    "transferring you now",
    "transfer you over",
    "transferring you over",
];

/// The tool of the first of `handoffs`, each a tool's and a peer's name, that `text` announces or
/// writes out. If `has_own_transfer`, prose does not count, because it may be about that tool.
pub(super) fn find_announced_handoff<'a>(
    text: &str,
    handoffs: &[(&'a str, &str)],
    has_own_transfer: bool,
) -> Option<&'a str> {
    if handoffs.is_empty() {
        return None;
    }
    let text = text.to_lowercase();
    let bare_text = text.trim_matches(|character: char| !character.is_alphanumeric());
    let sentences: Vec<_> = find_announcements(&text, TRANSFER_PHRASES)
        .filter(|_| !has_own_transfer)
        .map(|sentence| replace_separators(&sentence))
        .collect();
    let is_announced = |(tool, peer): &&(&str, &str)| {
        let (tool, peer) = (tool.to_lowercase(), replace_separators(&peer.to_lowercase()));
        let peer = peer.strip_suffix(" agent").unwrap_or(&peer);
        let written_calls =
            [format!("{tool}("), format!("\"name\": \"{tool}\""), format!("\"name\":\"{tool}\"")];
        bare_text == tool
            || written_calls.iter().any(|call| text.contains(call))
            || sentences.iter().any(|sentence| names_peer(sentence, peer))
    };
    handoffs.iter().find(is_announced).map(|(tool, _)| *tool)
}

/// Whether `text` says that the user is being transferred, to whomever.
pub(super) fn announces_transfer(text: &str) -> bool {
    find_announcements(&text.to_lowercase(), UNAMBIGUOUS_TRANSFER_PHRASES).next().is_some()
}

/// "Our billing team" is a peer, and "your billing address" or "the billing address" is not.
fn names_peer(sentence: &str, peer: &str) -> bool {
    const POSSESSIVES: [&str; 2] = ["your", "my"];
    const CONTACT_NOUNS: [&str; 5] = ["address", "email", "e mail", "account", "number"];
    has_word(sentence, peer)
        && !POSSESSIVES.iter().any(|word| sentence.contains(&format!("to {word} {peer}")))
        && !CONTACT_NOUNS.iter().any(|noun| sentence.contains(&format!("{peer} {noun}")))
}

/// The sentences that say, with no negation or condition, that one of `phrases` is being done.
fn find_announcements(text: &str, phrases: &[&str]) -> impl Iterator<Item = String> {
    let sentences =
        text.split_inclusive(['.', '!', '?', '\n']).map(|sentence| sentence.trim().replace('’', "'"));
    sentences.filter(|sentence| {
        let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| has_word(sentence, phrase));
        has_any(phrases)
            && (has_any(FIRST_PERSON_MARKERS) || phrases.iter().any(|phrase| sentence.starts_with(phrase)))
            && !NEGATION_MARKERS.iter().any(|marker| sentence.contains(marker))
    })
}

fn replace_separators(text: &str) -> String {
    text.replace(['_', '-'], " ")
}
