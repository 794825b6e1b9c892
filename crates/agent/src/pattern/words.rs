//! Matching text, for rules that need no model.

/// Whether `text` has `word` in it, and not only as part of a longer word.
pub fn has_word(text: &str, word: &str) -> bool {
    let is_joined = |one: Option<char>, other: Option<char>| {
        one.zip(other).is_some_and(|(one, other)| is_letter(one) && is_letter(other))
    };
    let mut offsets =
        text.char_indices().map(|(offset, _)| offset).filter(|offset| text[*offset..].starts_with(word));
    text.contains(word)
        && offsets.any(|offset| {
            !is_joined(text[..offset].chars().next_back(), word.chars().next())
                && !is_joined(word.chars().next_back(), text[offset + word.len()..].chars().next())
        })
}

/// Thai, Chinese and Japanese put no spaces between words, so there any place may end one.
fn is_letter(letter: char) -> bool {
    let unspaced =
        matches!(letter, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    (letter.is_alphanumeric() || letter == '_') && !unspaced
}
