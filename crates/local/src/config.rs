//! A model's dimensions, from `config.json` or a GGUF file's header.

use std::num::NonZeroUsize;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::source::read_json;
use crate::{Failure, Result};

/// They differ only in a bias on attention's inputs, and a norm on each head.
const ARCHITECTURES: [&str; 3] = ["llama", "qwen2", "qwen3"];

#[derive(Deserialize)]
pub(crate) struct Config {
    hidden_size: usize,
    pub(crate) num_hidden_layers: usize,
    num_attention_heads: NonZeroUsize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    pub(crate) rms_norm_eps: f32,
    rope_theta: Option<f32>,
    #[serde(default)]
    rope_parameters: Value,
    pub(crate) max_position_embeddings: usize,
    pub(crate) vocab_size: usize,
    #[serde(default)]
    pub(crate) eos_token_id: Value,
}

impl Config {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::of(read_json(path)?)
    }

    /// `json` has the keys of a `config.json`.
    pub(crate) fn of(json: Value) -> Result<Self> {
        if !ARCHITECTURES.iter().any(|known| json["model_type"] == *known) {
            return Err(Failure::new(format_args!(
                "its architecture is {}, and only {ARCHITECTURES:?} can run here; serve it with Ollama",
                json["model_type"]
            )));
        }
        let scaled = !json["rope_scaling"].is_null()
            || json["rope_parameters"].get("rope_type").is_some_and(|kind| kind != "default");
        if scaled || json["use_sliding_window"] == true || !json["quantization_config"].is_null() {
            return Err(Failure::new(
                "it scales positions, has a sliding window or is quantised outside GGUF, which cannot run here; serve it with Ollama",
            ));
        }
        serde_json::from_value(json).map_err(|error| Failure::from(error).context("its configuration"))
    }

    pub(crate) fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    pub(crate) fn rope_base(&self) -> f32 {
        self.rope_theta.or(self.rope_parameters["rope_theta"].as_f64().map(|base| base as f32)).unwrap_or(1e4)
    }

    pub(crate) fn memory_bytes_per_token(&self) -> usize {
        let key_heads = self.num_key_value_heads.unwrap_or(self.num_attention_heads.get());
        self.num_hidden_layers * 2 * key_heads * self.head_size() * size_of::<f32>()
    }
}
