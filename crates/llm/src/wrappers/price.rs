use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::describe_as;
use crate::model::usage_of;
use crate::{ChatModel, ModelError, Observer, Request, Response, Usage};

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    cached: Option<f64>,
    cache_write: Option<f64>,
    output: f64,
}

/// A model whose replies say what they cost.
#[derive(Clone, Debug)]
pub struct Priced<M> {
    model: M,
    price: Price,
}

impl Price {
    /// The cost of a call that reads or writes the provider's cache is unknown, unless
    /// [`cached`](Self::cached) or [`cache_write`](Self::cache_write) gives that price.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self { input, cached: None, cache_write: None, output }
    }

    /// Sets the price of input that is read from the provider's cache.
    #[must_use]
    pub fn cached(self, cached: f64) -> Self {
        Self { cached: Some(cached), ..self }
    }

    /// Sets the price of input that is written to the provider's cache.
    #[must_use]
    pub fn cache_write(self, cache_write: f64) -> Self {
        Self { cache_write: Some(cache_write), ..self }
    }

    /// Derives the cache prices that are not set from their ratio to `input` in `reference`.
    #[must_use]
    pub fn with_cache_ratios_of(self, reference: Self) -> Self {
        let scale = |price: Option<f64>| {
            Some(price? * self.input / reference.input).filter(|price| price.is_finite())
        };
        Self {
            cached: self.cached.or(scale(reference.cached)),
            cache_write: self.cache_write.or(scale(reference.cache_write)),
            ..self
        }
    }

    /// The cost of `usage` in US dollars. `None` if a token count or a price that it needs is unknown.
    pub fn calculate_cost(&self, usage: &Usage) -> Option<f64> {
        let calculate_cache_cost = |token_count: u64, price: Option<f64>| match price {
            Some(price) => Some(token_count as f64 * price),
            None => (token_count == 0 || self.input == 0.0).then_some(0.0),
        };
        let uncached_tokens =
            usage.input_tokens?.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
        let microdollars = uncached_tokens as f64 * self.input
            + calculate_cache_cost(usage.cached_tokens, self.cached)?
            + calculate_cache_cost(usage.cache_write_tokens, self.cache_write)?
            + usage.output_tokens? as f64 * self.output;
        Some(microdollars / 1e6)
    }
}

impl<M> Priced<M> {
    /// Wraps `model`.
    pub fn new(model: M, price: Price) -> Self {
        Self { model, price }
    }
}

#[async_trait]
impl<M: ChatModel> ChatModel for Priced<M> {
    describe_as!(model);

    async fn chat(&self, request: &Request, observer: &dyn Observer) -> Result<Response, ModelError> {
        let mut result = self.model.chat(request, observer).await;
        let usage = usage_of(&mut result);
        if *usage != Usage::NONE {
            usage.usd = self.price.calculate_cost(usage);
        }
        result
    }
}
