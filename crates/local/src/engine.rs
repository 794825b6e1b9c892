//! A loaded model, and the reading of prompts.

use std::path::Path;
use std::sync::Arc;

use candle_core::{D, Tensor};
use consort_llm::ErrorKind;
use llguidance::ParserFactory;
use llguidance::toktrie::{InferenceCapabilities, TokEnv};

use crate::cache::QUANTISED;
use crate::config::Config;
use crate::gguf::Gguf;
use crate::llama::{Llama, Memory};
use crate::prefixes::Prefixes;
use crate::source::CONFIG;
use crate::vocabulary::Vocabulary;
use crate::{Failure, News, Result};

/// A prompt is read this many tokens at a time, so that a cancel is noticed within seconds.
const BATCH: usize = 64;

pub(crate) struct Engine {
    pub(crate) vocabulary: Arc<Vocabulary>,
    pub(crate) grammars: ParserFactory,
    llama: Llama,
    prefixes: Prefixes,
}

/// A prompt that has been read, and that tokens can be added to.
pub(crate) struct Session<'a> {
    pub(crate) engine: &'a mut Engine,
    pub(crate) news: &'a News,
    memory: Memory,
    /// The hidden state at the last token.
    last: Option<Tensor>,
    /// How many of the prompt's tokens did not have to be read.
    pub(crate) reused: usize,
}

impl Engine {
    /// From a folder of the cache.
    pub(crate) fn load(folder: &Path, news: &News) -> Result<Self> {
        let config = Config::read(&folder.join(CONFIG))?;
        let vocabulary = Vocabulary::load(folder, &config)?;
        Self::new(Llama::load(config, &mut Gguf::open(&folder.join(QUANTISED), news)?)?, vocabulary)
    }

    pub(crate) fn load_gguf(path: &Path, news: &News) -> Result<Self> {
        let mut file = Gguf::open(path, news)?;
        let config = file.config()?;
        let vocabulary = file.vocabulary(&config)?;
        Self::new(Llama::load(config, &mut file)?, vocabulary)
    }

    fn new(llama: Llama, vocabulary: Vocabulary) -> Result<Self> {
        let vocabulary = Arc::new(vocabulary);
        let mut grammars =
            ParserFactory::new(&(vocabulary.clone() as TokEnv), InferenceCapabilities::default(), &[])?;
        grammars.quiet();
        Ok(Self { vocabulary, grammars, llama, prefixes: Prefixes::default() })
    }

    pub(crate) fn read<'a>(&'a mut self, prompt: &[u32], news: &'a News) -> Result<Session<'a>> {
        let window = self.llama.config.max_position_embeddings;
        if prompt.len() >= window {
            let problem = format!("the prompt has {} tokens, and the context window {window}", prompt.len());
            return Err(Failure(
                ErrorKind::Overflow,
                format!("{problem}; shorten the input, or use a larger model"),
            ));
        }
        // The last token is always read, because its hidden state is not kept.
        let memory = self.prefixes.take(&prompt[..prompt.len().saturating_sub(1)])?;
        let mut session = Session { engine: self, news, reused: memory.tokens.len(), memory, last: None };
        session.push(&prompt[session.reused..])?;
        Ok(session)
    }
}

impl Session<'_> {
    /// How many more tokens fit in the context window.
    pub(crate) fn room(&self) -> usize {
        self.engine.llama.config.max_position_embeddings.saturating_sub(self.memory.tokens.len())
    }

    pub(crate) fn push(&mut self, tokens: &[u32]) -> Result<()> {
        for batch in tokens.chunks(BATCH) {
            self.news.still_wanted()?;
            self.last =
                Some(self.engine.llama.read(&mut self.memory, batch)?.narrow(0, batch.len() - 1, 1)?);
        }
        Ok(())
    }

    /// The logits of the next token.
    pub(crate) fn logits(&self) -> Result<Vec<f32>> {
        let last =
            self.last.as_ref().ok_or_else(|| Failure::new("its chat template gave an empty prompt"))?;
        Ok(self.engine.llama.logits(last)?.squeeze(0)?.to_vec1()?)
    }

    /// The index of the continuation that is likeliest to come next. The session is left as it was.
    pub(crate) fn likeliest(&mut self, continuations: &[Vec<u32>]) -> Result<Option<usize>> {
        let log_softmax = |logits: Tensor| candle_nn::ops::log_softmax(&logits, D::Minus1);
        let first: Vec<f32> =
            log_softmax(Tensor::new(self.logits()?, &candle_core::Device::Cpu)?)?.to_vec1()?;
        let mut openings: Vec<_> = continuations
            .iter()
            .map(|tokens| tokens.first().map_or(0.0, |token| first[*token as usize]))
            .enumerate()
            .collect();
        openings.sort_by(|one, other| other.1.total_cmp(&one.1));
        let (llama, known) = (&self.engine.llama, self.memory.tokens.len());
        let (mut best, mut highest) = (None, f32::NEG_INFINITY);
        for (index, mut score) in openings {
            // Later tokens can only lower a score, so most continuations need not be read.
            if score <= highest {
                break;
            }
            self.news.still_wanted()?;
            if let [read @ .., _] = &continuations[index][..]
                && !read.is_empty()
            {
                let rows: Vec<Vec<f32>> =
                    log_softmax(llama.logits(&llama.read(&mut self.memory, read)?)?)?.to_vec2()?;
                score += rows
                    .iter()
                    .zip(&continuations[index][1..])
                    .map(|(row, token)| row[*token as usize])
                    .sum::<f32>();
                self.memory.tokens.truncate(known);
            }
            if score > highest {
                (best, highest) = (Some(index), score);
            }
        }
        Ok(best)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let bytes_per_token = self.engine.llama.config.memory_bytes_per_token();
        self.engine.prefixes.keep(std::mem::take(&mut self.memory), bytes_per_token);
    }
}
