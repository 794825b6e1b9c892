//! Text that neither compresses away nor repeats.

use std::sync::LazyLock;

const COUNT: usize = 2000;
const LENGTH: usize = 1024;

static MESSAGES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || (0..random.usize(2..10)).map(|_| random.lowercase()).collect::<String>() + " ";
    let words: Vec<_> = (0..4096).map(|_| word()).collect();
    let mut message = || {
        let mut message = String::with_capacity(LENGTH);
        message.extend(
            std::iter::repeat_with(|| words[random.usize(..words.len())].chars()).flatten().take(LENGTH),
        );
        message
    };
    (0..COUNT).map(|_| message()).collect()
});

/// One of 2,000 messages of 1 KiB. The first call makes them all, so make it before starting a clock.
pub fn message(index: usize) -> &'static str {
    &MESSAGES[index % COUNT]
}
