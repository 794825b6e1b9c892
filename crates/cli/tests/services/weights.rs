//! Tiny models with random weights, made here. The built-in backend must write what llama.cpp does from
//! the same GGUF file, and the same again from the same weights as safetensors.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value as Field};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use consort_llm::providers::{OpenAi, Settings};
use consort_llm::{ChatModel, Request};
use consort_local::{LocalModel, Precision};
use serde_json::{Value, json};

use crate::models::{download, greedy, llama_server};

/// Rows of this length fit no quantised block, so both formats hold the very same numbers.
const WIDTH: usize = 48;
const HEAD: usize = 12;
/// It calls a method of Python's, as Qwen's own does.
const TEMPLATE: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content.strip() }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/// Each tensor's original name, its name in GGUF, and its shape.
fn layout(architecture: &str, tokens: usize) -> Vec<(String, String, Vec<usize>)> {
    let mut parts = vec![
        ("input_layernorm.weight", "attn_norm.weight", vec![WIDTH]),
        ("post_attention_layernorm.weight", "ffn_norm.weight", vec![WIDTH]),
        ("self_attn.q_proj.weight", "attn_q.weight", vec![WIDTH, WIDTH]),
        ("self_attn.k_proj.weight", "attn_k.weight", vec![2 * HEAD, WIDTH]),
        ("self_attn.v_proj.weight", "attn_v.weight", vec![2 * HEAD, WIDTH]),
        ("self_attn.o_proj.weight", "attn_output.weight", vec![WIDTH, WIDTH]),
        ("mlp.gate_proj.weight", "ffn_gate.weight", vec![80, WIDTH]),
        ("mlp.up_proj.weight", "ffn_up.weight", vec![80, WIDTH]),
        ("mlp.down_proj.weight", "ffn_down.weight", vec![WIDTH, 80]),
    ];
    parts.extend(match architecture {
        "qwen2" => vec![
            ("self_attn.q_proj.bias", "attn_q.bias", vec![WIDTH]),
            ("self_attn.k_proj.bias", "attn_k.bias", vec![2 * HEAD]),
            ("self_attn.v_proj.bias", "attn_v.bias", vec![2 * HEAD]),
        ],
        _ => vec![
            ("self_attn.q_norm.weight", "attn_q_norm.weight", vec![HEAD]),
            ("self_attn.k_norm.weight", "attn_k_norm.weight", vec![HEAD]),
        ],
    });
    let layers = (0..2).flat_map(|layer| {
        parts.iter().map(move |(long, short, shape)| {
            (format!("model.layers.{layer}.{long}"), format!("blk.{layer}.{short}"), shape.clone())
        })
    });
    let outer = [
        ("model.embed_tokens", "token_embd", vec![tokens, WIDTH]),
        ("lm_head", "output", vec![tokens, WIDTH]),
        ("model.norm", "output_norm", vec![WIDTH]),
    ];
    layers
        .chain(outer.map(|(long, short, shape)| (format!("{long}.weight"), format!("{short}.weight"), shape)))
        .collect()
}

fn write(architecture: &str, tokenizer: &Value, folder: &Path, gguf: &Path) {
    let mut tokens: Vec<_> = tokenizer["model"]["vocab"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(text, id)| (id.as_u64().unwrap(), text.clone()))
        .collect();
    tokens.sort();
    let (mut random, mut originals, mut renamed) = (fastrand::Rng::with_seed(3), HashMap::new(), Vec::new());
    for (long, short, shape) in layout(architecture, tokens.len()) {
        let centre = if short.contains("norm") { 1.0 } else { 0.0 };
        let numbers = (0..shape.iter().product())
            .map(|_: usize| centre + (random.f32() - 0.5) * 0.8)
            .collect::<Vec<f32>>();
        let tensor = Tensor::from_vec(numbers, shape, &Device::Cpu).unwrap();
        renamed.push((short, QTensor::quantize(&tensor, GgmlDType::F32).unwrap()));
        originals.insert(long, tensor);
    }
    candle_core::safetensors::save(&originals, folder.join("model.safetensors")).unwrap();
    let config = json!({
        "model_type": architecture, "hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
        "rms_norm_eps": 1e-6, "rope_theta": 1e6, "max_position_embeddings": 1024, "vocab_size": tokens.len(),
    });
    for (name, json) in [
        ("config.json", &config),
        ("tokenizer.json", tokenizer),
        ("tokenizer_config.json", &json!({"chat_template": TEMPLATE, "eos_token": "<|im_end|>"})),
    ] {
        fs::write(folder.join(name), json.to_string()).unwrap();
    }

    let text = |text: &str| Field::String(text.to_owned());
    let sizes = [
        ("embedding_length", WIDTH),
        ("block_count", 2),
        ("feed_forward_length", 80),
        ("attention.head_count", 4),
        ("attention.head_count_kv", 2),
        ("context_length", 1024),
    ];
    let own = sizes
        .map(|(key, size)| (key, Field::U32(size as u32)))
        .into_iter()
        .chain([("attention.layer_norm_rms_epsilon", Field::F32(1e-6)), ("rope.freq_base", Field::F32(1e6))]);
    let general = [
        ("general.architecture", text(architecture)),
        ("tokenizer.chat_template", text(TEMPLATE)),
        ("tokenizer.ggml.model", text("gpt2")),
        ("tokenizer.ggml.pre", text("qwen2")),
        ("tokenizer.ggml.eos_token_id", Field::U32(2)),
        ("tokenizer.ggml.tokens", Field::Array(tokens.iter().map(|(_, token)| text(token)).collect())),
        (
            "tokenizer.ggml.token_type",
            Field::Array(tokens.iter().map(|(id, _)| Field::I32(if *id < 17 { 3 } else { 1 })).collect()),
        ),
        (
            "tokenizer.ggml.merges",
            Field::Array(
                tokenizer["model"]["merges"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|merge| text(merge.as_str().unwrap()))
                    .collect(),
            ),
        ),
    ];
    let fields: Vec<_> = own
        .map(|(key, field)| (format!("{architecture}.{key}"), field))
        .chain(general.map(|(key, field)| (key.to_owned(), field)))
        .collect();
    let (fields, tensors): (Vec<_>, Vec<_>) = (
        fields.iter().map(|(key, field)| (&**key, field)).collect(),
        renamed.iter().map(|(name, tensor)| (&**name, tensor)).collect(),
    );
    gguf_file::write(&mut std::io::BufWriter::new(fs::File::create(gguf).unwrap()), &fields, &tensors)
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn qwen_models_write_what_llama_cpp_does() {
    let tokenizer = serde_json::from_slice(&fs::read(download("tokenizer.json").await).unwrap()).unwrap();
    for architecture in ["qwen2", "qwen3"] {
        let (folder, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let gguf = scratch.path().join("tiny.gguf");
        write(architecture, &tokenizer, folder.path(), &gguf);
        let write = async |model: &dyn ChatModel| {
            model
                .chat(&Request::new(["Tell me about the weather in Oslo today"]), &())
                .await
                .unwrap()
                .message
                .text()
        };
        let server = llama_server(&gguf, &["-ctk", "f32", "-ctv", "f32", "-fa", "off"]);
        let reference = write(&OpenAi::with(
            "tiny",
            Settings::default().base_url(server.url("/v1")).sampling(greedy(10)),
        ))
        .await;
        assert!(reference.len() > 20, "{reference:?}");
        for path in [scratch.path(), folder.path()] {
            let model = LocalModel::path(path)
                .precision(Precision::Q8)
                .cache(scratch.path().join("cache"))
                .sampling(greedy(10));
            assert_eq!(write(&model).await.trim(), reference.trim(), "{architecture} from {path:?}");
        }
    }
}
