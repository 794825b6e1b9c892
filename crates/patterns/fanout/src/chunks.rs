//! Splits text into chunks of a bounded size, at the strongest boundary in any script.

use unicode_segmentation::UnicodeSegmentation;

/// Whether a full stop ends a sentence depends on what follows it.
const LOOKAHEAD_BYTES: usize = 64;

/// Trimmed chunks of at most `max_bytes`, or of one character if that is longer. None is blank.
pub(crate) fn split_into_chunks(mut text: &str, max_bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let (chunk, rest) = text.split_at(find_chunk_end(text, max_bytes));
        text = rest;
        (!chunk.is_empty()).then(|| chunk.trim_end())
    })
}

fn find_chunk_end(text: &str, max_bytes: usize) -> usize {
    if text.len() <= max_bytes {
        return text.len();
    }
    let limit = text.floor_char_boundary(max_bytes);
    let window = &text[..text.floor_char_boundary(limit + LOOKAHEAD_BYTES)];
    let find_ends = |separator: &'static str| {
        let ends = text[..limit].rmatch_indices(separator).map(|(index, separator)| index + separator.len());
        ends.take_while(|end| *end > limit / 2)
    };
    let find_last = |boundaries: &mut dyn Iterator<Item = (usize, &str)>| {
        boundaries
            .map(|(index, _)| index)
            .take_while(|index| *index <= limit)
            .last()
            .filter(|index| *index > 0)
    };
    // In hard-wrapped prose, a line that continues a sentence usually begins in lower case.
    let starts_sentence = |end: &usize| !text[*end..].starts_with(char::is_lowercase);
    (find_ends("\n\n").chain(find_ends("\n\r\n")).max())
        .or_else(|| find_ends("\n").find(starts_sentence))
        .or_else(|| find_last(&mut window.replace(['\r', '\n'], " ").split_sentence_bound_indices()))
        .or_else(|| find_ends("\n").chain(find_ends(" ")).next())
        .or_else(|| find_last(&mut window.grapheme_indices(true)))
        .unwrap_or_else(|| text.ceil_char_boundary(limit.max(1)))
}

#[cfg(test)]
mod tests {
    use super::split_into_chunks;

    #[test]
    fn a_sentence_that_fits_is_never_split() {
        for sentence in [
            "第三倉庫の在庫は2500個で、月曜日には出荷しません。",
            "仓库里还有两千五百个，星期一不发货！",
            "गोदाम में पच्चीस सौ इकाइयाँ हैं। ",
            "هل يوجد في المستودع ألفان؟ ",
            "It costs 2.50 euros, e.g. in Rome. ",
            "The stock of the third depot\nis low, so we ship later. ",
        ] {
            let text = sentence.repeat(9);
            for max_bytes in sentence.len()..sentence.len() * 4 {
                let chunks: Vec<_> = split_into_chunks(&text, max_bytes).collect();
                let sentence_count: usize =
                    chunks.iter().map(|chunk| chunk.matches(sentence.trim()).count()).sum();
                assert_eq!(sentence_count, 9, "{chunks:?}");
                assert!(chunks.iter().all(|chunk| chunk.len() <= max_bytes), "{chunks:?}");
            }
        }
    }

    #[test]
    fn text_with_no_boundary_is_split_between_graphemes_and_nothing_is_lost() {
        let text = "e\u{301}".repeat(20);
        assert!(split_into_chunks(&text, 7).all(|chunk| chunk == "e\u{301}e\u{301}"));
        assert_eq!(split_into_chunks("語語", 1).collect::<Vec<_>>(), ["語", "語"]);
    }
}
