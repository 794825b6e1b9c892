//! A GGUF file: weights that are quantised already, and in a published one, all else that is needed too.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use candle_core::Device;
use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, Value as Field};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use serde_json::{Value, json};
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;

use crate::config::Config;
use crate::vocabulary::Vocabulary;
use crate::{Failure, Item, News, Result};

/// The original names' parts, and what llama.cpp calls them.
const NAMES: [(&str, &str); 15] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
];

pub(crate) struct Gguf<'a> {
    file: File,
    content: Content,
    news: &'a News,
    /// Bytes so far, and in all.
    progress: (u64, u64),
}

impl<'a> Gguf<'a> {
    pub(crate) fn open(path: &Path, news: &'a News) -> Result<Self> {
        let file = File::open(path).map_err(|error| Failure::from(error).context(path.display()))?;
        let content = Content::read(&mut BufReader::new(&file));
        let content = content.map_err(|error| {
            Failure::from(error).context(format_args!(
                "{} is not a GGUF file, or is quantised in a way that cannot run here",
                path.display()
            ))
        })?;
        Ok(Self { progress: (0, file.metadata()?.len()), file, content, news })
    }

    /// The tensor with this original name, if there is one.
    pub(crate) fn find(&mut self, name: &str) -> Result<Option<Arc<QTensor>>> {
        let renamed =
            NAMES.iter().fold(name.to_owned(), |name, (original, short)| name.replace(original, short));
        let Some(name) =
            [name, &renamed].into_iter().find(|name| self.content.tensor_infos.contains_key(*name))
        else {
            return Ok(None);
        };
        let tensor = self.content.tensor(&mut self.file, name, &Device::Cpu).map_err(|error| {
            Failure::from(error).context(format_args!("cannot read {name}, so the file may be cut short"))
        })?;
        self.progress.0 += tensor.storage_size_in_bytes() as u64;
        self.news
            .send(Item::Loading("loading".into(), self.progress.0, self.progress.1))
            .map(|()| Some(Arc::new(tensor)))
    }

    pub(crate) fn require(&mut self, name: &str) -> Result<Arc<QTensor>> {
        self.find(name)?.ok_or_else(|| Failure::new(format_args!("its weights have no {name}")))
    }

    /// llama.cpp reorders a Llama's queries and keys, so that the pairs which are rotated are neighbours.
    pub(crate) fn is_interleaved(&self) -> bool {
        self.field("general.architecture") == "llama"
    }

    pub(crate) fn config(&self) -> Result<Config> {
        let architecture = self.field("general.architecture");
        let own = |key: &str| self.field(&format!("{}.{key}", architecture.as_str().unwrap_or_default()));
        let ends = ["eos", "eot"].map(|name| self.field(&format!("tokenizer.ggml.{name}_token_id")));
        Config::of(json!({
            "model_type": architecture,
            "hidden_size": own("embedding_length"),
            "num_hidden_layers": own("block_count"),
            "num_attention_heads": own("attention.head_count"),
            "num_key_value_heads": own("attention.head_count_kv"),
            "head_dim": own("attention.key_length"),
            "rms_norm_eps": own("attention.layer_norm_rms_epsilon"),
            "rope_theta": own("rope.freq_base"),
            "rope_scaling": Some(own("rope.scaling.type")).filter(|kind| kind != "none"),
            "max_position_embeddings": own("context_length"),
            "vocab_size": self.content.tensor_infos.get("token_embd.weight").and_then(|tensor| tensor.shape.dims().first()),
            "eos_token_id": ends,
        }))
    }

    pub(crate) fn vocabulary(&mut self, config: &Config) -> Result<Vocabulary> {
        let (kind, splitting) = (self.field("tokenizer.ggml.model"), self.field("tokenizer.ggml.pre"));
        let splitting = splitting.as_str().unwrap_or("default");
        if kind != "gpt2"
            || !["default", "gpt-2", "llama-bpe", "llama3", "qwen2", "smollm"].contains(&splitting)
        {
            return Err(Failure::new(format_args!(
                "its tokenizer ({kind}, {splitting}) cannot run here; serve it with Ollama"
            )));
        }
        if splitting == "llama-bpe" {
            // Candle knows it by its other name.
            self.content.metadata.insert("tokenizer.ggml.pre".into(), Field::String("llama3".into()));
        }
        let mut tokenizer = Tokenizer::from_gguf(&self.content)?;
        // For these, Candle would put a space before every text.
        let words = ByteLevel::new(false, true, true).into();
        match splitting {
            "default" | "gpt-2" => _ = tokenizer.with_pre_tokenizer(Some(Sequence::new(vec![words]))),
            "smollm" => {
                _ = tokenizer.with_pre_tokenizer(Some(Sequence::new(vec![Digits::new(true).into(), words])))
            }
            _ => {}
        }
        let token = |name: &str| {
            tokenizer.id_to_token(
                self.field(&format!("tokenizer.ggml.{name}_token_id")).as_u64()?.try_into().ok()?,
            )
        };
        let settings = json!({"bos_token": token("bos"), "eos_token": token("eos")});
        let template = self.field("tokenizer.chat_template");
        let template = template
            .as_str()
            .ok_or_else(|| Failure::new("it has no chat template; use an instruct model"))?;
        Vocabulary::new(tokenizer, &settings, template.to_owned(), config)
    }

    fn field(&self, key: &str) -> Value {
        match self.content.metadata.get(key) {
            Some(Field::String(text)) => text.clone().into(),
            Some(Field::F32(number)) => (*number).into(),
            Some(Field::I32(number)) => (*number).into(),
            other => other.and_then(|field| field.to_u64().ok()).into(),
        }
    }
}
