//! The Llama architecture, with Qwen's additions. Candle's own keeps its attention cache private,
//! and reusing a prompt's prefix needs one that can be cut back and copied.

use std::sync::Arc;

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{DType, Device, Module, Tensor};
use candle_nn::attention::{AttnMask, flash_attn};
use candle_nn::ops::rms_norm;
use candle_nn::rotary_emb::rope_thd;

use crate::Result;
use crate::config::Config;
use crate::gguf::Gguf;

pub(crate) struct Llama {
    pub(crate) config: Config,
    embedding: Arc<QTensor>,
    layers: Vec<Layer>,
    norm: Tensor,
    output: QMatMul,
    frequencies: Tensor,
    is_interleaved: bool,
}

struct Layer {
    attention_norm: Tensor,
    /// Query, key, value and output.
    attention: [Linear; 4],
    /// For each head of the queries and of the keys.
    head_norms: [Option<Tensor>; 2],
    feed_forward_norm: Tensor,
    /// Gate, up and down.
    feed_forward: [Linear; 3],
}

struct Linear {
    matrix: QMatMul,
    bias: Option<Tensor>,
}

impl Linear {
    fn load(weights: &mut Gguf<'_>, name: &str) -> Result<Self> {
        Ok(Self {
            matrix: QMatMul::from_arc(weights.require(&format!("{name}.weight"))?)?,
            bias: vector(weights, &format!("{name}.bias"))?,
        })
    }

    fn forward(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        self.bias.iter().try_fold(self.matrix.forward(input)?, |output, bias| output.broadcast_add(bias))
    }
}

impl Layer {
    fn load(weights: &mut Gguf<'_>, index: usize) -> Result<Self> {
        let name = |part: &str| format!("model.layers.{index}.{part}");
        let mut linear = |part: &str| Linear::load(weights, &name(part));
        Ok(Self {
            attention: [
                linear("self_attn.q_proj")?,
                linear("self_attn.k_proj")?,
                linear("self_attn.v_proj")?,
                linear("self_attn.o_proj")?,
            ],
            feed_forward: [linear("mlp.gate_proj")?, linear("mlp.up_proj")?, linear("mlp.down_proj")?],
            head_norms: [
                vector(weights, &name("self_attn.q_norm.weight"))?,
                vector(weights, &name("self_attn.k_norm.weight"))?,
            ],
            attention_norm: weights.require(&name("input_layernorm.weight"))?.dequantize(&Device::Cpu)?,
            feed_forward_norm: weights
                .require(&name("post_attention_layernorm.weight"))?
                .dequantize(&Device::Cpu)?,
        })
    }
}

fn vector(weights: &mut Gguf<'_>, name: &str) -> Result<Option<Tensor>> {
    Ok(weights.find(name)?.map(|tensor| tensor.dequantize(&Device::Cpu)).transpose()?)
}

/// What the model has read: the tokens, and each layer's keys and values for them.
#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) tokens: Vec<u32>,
    /// Keys and values in turn, with room for more tokens than there are.
    tensors: Vec<Tensor>,
}

impl Memory {
    const GROWTH: usize = 256;

    pub(crate) fn copy_of_first(&self, count: usize) -> Result<Self> {
        let tensors = self.tensors.iter().map(|tensor| tensor.narrow(1, 0, count)?.force_contiguous());
        Ok(Self { tokens: self.tokens[..count].to_vec(), tensors: tensors.collect::<Result<_, _>>()? })
    }

    pub(crate) fn capacity(&self) -> usize {
        self.tensors.first().map_or(0, |tensor| tensor.dims()[1])
    }

    /// Puts `new` after what is known, and returns both.
    fn extend(&mut self, index: usize, new: &Tensor) -> candle_core::Result<Tensor> {
        let (known, (_, count, heads, size)) = (self.tokens.len(), new.dims4()?);
        if self.tensors.get(index).is_none_or(|tensor| tensor.dims()[1] < known + count) {
            let room = (known + count).next_multiple_of(Self::GROWTH);
            let larger = Tensor::zeros((1, room, heads, size), DType::F32, &Device::Cpu)?;
            match self.tensors.get_mut(index) {
                Some(old) => larger.slice_set(&std::mem::replace(old, larger.clone()), 1, 0)?,
                None => self.tensors.push(larger),
            }
        }
        self.tensors[index].slice_set(&new.contiguous()?, 1, known)?;
        self.tensors[index].narrow(1, 0, known + count)
    }
}

impl Llama {
    pub(crate) fn load(config: Config, weights: &mut Gguf<'_>) -> Result<Self> {
        let embedding = weights.require("model.embed_tokens.weight")?;
        let output = QMatMul::from_arc(weights.find("lm_head.weight")?.unwrap_or_else(|| embedding.clone()))?;
        let layers =
            (0..config.num_hidden_layers).map(|index| Layer::load(weights, index)).collect::<Result<_>>()?;
        let norm = weights.require("model.norm.weight")?.dequantize(&Device::Cpu)?;
        let (base, size) = (config.rope_base(), config.head_size());
        let frequencies = Tensor::from_iter(
            (0..size).step_by(2).map(|index| base.powf(-(index as f32) / size as f32)),
            &Device::Cpu,
        )?;
        let frequencies = vector(weights, "rope_freqs.weight")?
            .iter()
            .try_fold(frequencies, |all, factors| all / factors)?
            .unsqueeze(0)?;
        Ok(Self {
            config,
            embedding,
            layers,
            norm,
            output,
            frequencies,
            is_interleaved: weights.is_interleaved(),
        })
    }

    /// Reads more tokens into `memory`, and returns the final hidden state at each of them.
    pub(crate) fn read(&self, memory: &mut Memory, tokens: &[u32]) -> candle_core::Result<Tensor> {
        let (config, known, count) = (&self.config, memory.tokens.len(), tokens.len());
        let positions = Tensor::arange(known as f32, (known + count) as f32, &Device::Cpu)?;
        let angles = positions.unsqueeze(1)?.broadcast_mul(&self.frequencies)?;
        let (cos, sin, size) = (angles.cos()?, angles.sin()?, config.head_size());

        let mut hidden =
            self.embedding.embedding(&Tensor::new(tokens, &Device::Cpu)?)?.reshape((count, ()))?;
        for (index, layer) in self.layers.iter().enumerate() {
            let [query, key, value, output] = &layer.attention;
            let input = rms_norm(&hidden, &layer.attention_norm, config.rms_norm_eps)?;
            let heads = |matrix: &Linear| matrix.forward(&input)?.reshape((1, count, (), size));
            let placed = |matrix: &Linear, norm: &Option<Tensor>| {
                let heads = norm
                    .iter()
                    .try_fold(heads(matrix)?, |heads, norm| rms_norm(&heads, norm, config.rms_norm_eps))?;
                let halves = if self.is_interleaved {
                    heads.reshape((count, (), size / 2, 2))?.t()?.reshape(heads.shape())?
                } else {
                    heads
                };
                rope_thd(&halves, &cos, &sin)
            };
            let queries = placed(query, &layer.head_norms[0])?;
            let keys = memory.extend(2 * index, &placed(key, &layer.head_norms[1])?)?;
            let values = memory.extend(2 * index + 1, &heads(value)?)?;
            let (scale, mask) = ((size as f32).sqrt().recip(), AttnMask::causal_with_offset(known));
            let attended = flash_attn::<f32>(&queries, &keys, &values, scale, mask, None, None)?;
            hidden = (hidden + output.forward(&attended.transpose(1, 2)?.reshape((count, ()))?)?)?;

            let [gate, up, down] = &layer.feed_forward;
            let input = rms_norm(&hidden, &layer.feed_forward_norm, config.rms_norm_eps)?;
            hidden = (hidden + down.forward(&(gate.forward(&input)?.silu()? * up.forward(&input)?)?)?)?;
        }
        memory.tokens.extend(tokens);
        rms_norm(&hidden, &self.norm, config.rms_norm_eps)
    }

    /// For each row of hidden states, the logits of the token that follows.
    pub(crate) fn logits(&self, hidden: &Tensor) -> candle_core::Result<Tensor> {
        self.output.forward(hidden)
    }
}
