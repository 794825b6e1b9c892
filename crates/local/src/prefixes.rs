//! Remembers recent prompts, so that a call pays only for what is new in its own.
//!
//! Agents take turns on one model, each with a conversation that grows only at its end.

use crate::Result;
use crate::llama::Memory;

const MOST_BYTES: usize = 1 << 30;
const MOST_PROMPTS: usize = 16;
/// A prompt is cut back to serve a new one if that loses no more tokens than this, nor more than it
/// keeps. Otherwise the shared part is copied.
const CHEAP_TO_LOSE: usize = 48;

/// The most recently used is last.
#[derive(Default)]
pub(crate) struct Prefixes(Vec<Memory>);

impl Prefixes {
    /// A memory of the longest known start of `prompt`.
    pub(crate) fn take(&mut self, prompt: &[u32]) -> Result<Memory> {
        let shared = |memory: &Memory| {
            memory.tokens.iter().zip(prompt).take_while(|(known, new)| known == new).count()
        };
        match self.0.iter().map(shared).enumerate().max_by_key(|(_, shared)| *shared) {
            None | Some((_, 0)) => Ok(Memory::default()),
            Some((index, shared)) if self.0[index].tokens.len() - shared > CHEAP_TO_LOSE.min(shared) => {
                self.0[index].copy_of_first(shared)
            }
            Some((index, shared)) => {
                let mut memory = self.0.remove(index);
                memory.tokens.truncate(shared);
                Ok(memory)
            }
        }
    }

    pub(crate) fn keep(&mut self, memory: Memory, bytes_per_token: usize) {
        self.0.push(memory);
        let too_large =
            |kept: &[Memory]| kept.iter().map(Memory::capacity).sum::<usize>() * bytes_per_token > MOST_BYTES;
        while self.0.len() > MOST_PROMPTS || (self.0.len() > 1 && too_large(&self.0)) {
            self.0.remove(0);
        }
    }
}
