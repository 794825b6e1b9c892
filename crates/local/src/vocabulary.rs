//! Turns a conversation into tokens, through the model's own chat template.

use std::path::Path;

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenId, TokenizerEnv};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use crate::config::Config;
use crate::source::{TEMPLATE, TOKENIZER, TOKENIZER_CONFIG, read_json};
use crate::{Failure, Result};

/// A noncharacter. It is put inside anything in a message that looks like a control token, so that
/// only the template's own are read as such and no text can forge a turn.
const BREAK: char = '\u{fdd0}';

pub(crate) struct Turn {
    pub(crate) role: &'static str,
    pub(crate) content: String,
}

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    /// Longest first.
    controls: Vec<(String, u32)>,
    /// The tokens that end a reply.
    pub(crate) ends: Vec<u32>,
    template: Environment<'static>,
    variables: Value,
}

impl Vocabulary {
    pub(crate) fn load(folder: &Path, config: &Config) -> Result<Self> {
        let settings: Value = read_json(&folder.join(TOKENIZER_CONFIG))?;
        let template = settings["chat_template"]
            .as_str()
            .map(String::from)
            .map_or_else(|| std::fs::read_to_string(folder.join(TEMPLATE)), Ok)?;
        Self::new(Tokenizer::from_file(folder.join(TOKENIZER))?, &settings, template, config)
    }

    /// `settings` has the keys of a `tokenizer_config.json`.
    pub(crate) fn new(
        mut tokenizer: Tokenizer,
        settings: &Value,
        source: String,
        config: &Config,
    ) -> Result<Self> {
        tokenizer.with_padding(None).with_truncation(None)?.set_encode_special_tokens(true);
        let added = tokenizer.get_added_tokens_decoder().into_iter();
        let mut controls: Vec<_> =
            added.filter(|(_, token)| token.special).map(|(id, token)| (token.content, id)).collect();
        controls.retain(|(text, _)| text.chars().count() > 1);
        controls.sort_by_key(|(text, id)| (std::cmp::Reverse(text.len()), *id));

        let named =
            |key: &str| settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or_default();
        let configured =
            config.eos_token_id.as_array().map_or(std::slice::from_ref(&config.eos_token_id), Vec::as_slice);
        let configured = configured.iter().filter_map(|id| u32::try_from(id.as_u64()?).ok());
        let ends: Vec<_> = tokenizer.token_to_id(named("eos_token")).into_iter().chain(configured).collect();
        let end = *ends.first().ok_or_else(|| Failure::new("it has no token that ends a reply"))?;
        let mut bytes = llguidance::token_bytes_from_tokenizer_json(&serde_json::to_value(&tokenizer)?)?;
        bytes.resize(config.vocab_size, Vec::new());
        let trie = TokTrie::from(&TokRxInfo::new(bytes.len() as u32, end), &bytes);

        let mut template = Environment::new();
        template.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        template.add_function("raise_exception", |message: String| {
            Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        // Templates are written for Python, and call its methods on strings.
        template.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        template.add_template_owned("chat", source)?;
        // A model that thinks first could not be held to a choice or a schema.
        let variables = json!({"bos_token": named("bos_token"), "eos_token": named("eos_token"), "add_generation_prompt": true, "enable_thinking": false});
        Ok(Self { tokenizer, trie, controls, ends, template, variables })
    }

    /// The tokens that lead up to the assistant's next turn, and through `opening` into it.
    pub(crate) fn prompt(&self, turns: &[Turn], opening: &str) -> Result<Vec<u32>> {
        let mut variables = self.variables.clone();
        let defused =
            turns.iter().map(|turn| json!({"role": turn.role, "content": self.defuse(&turn.content)}));
        variables["messages"] = defused.collect();
        let text = self.template.get_template("chat")?.render(Serde(variables))? + &self.defuse(opening);

        let (mut tokens, mut plain_from) = (Vec::new(), 0);
        for (at, _) in text.char_indices() {
            if at >= plain_from
                && let Some((control, id)) =
                    self.controls.iter().find(|(control, _)| text[at..].starts_with(control))
            {
                tokens.extend(self.encode(&text[plain_from..at])?.into_iter().chain([*id]));
                plain_from = at + control.len();
            }
        }
        tokens.extend(self.encode(&text[plain_from..])?);
        Ok(tokens)
    }

    /// Plain text, with no control tokens.
    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode_fast(text.replace(BREAK, ""), false)?.get_ids().to_vec())
    }

    /// Nothing, for a control token.
    pub(crate) fn bytes(&self, token: u32) -> &[u8] {
        if self.trie.is_special_token(token) { &[] } else { self.trie.token(token) }
    }

    fn defuse(&self, text: &str) -> String {
        self.controls.iter().fold(text.to_owned(), |text, (control, _)| {
            let (first, rest) = control.split_at(control.ceil_char_boundary(1));
            if text.contains(control) {
                text.replace(control, &format!("{first}{BREAK}{rest}"))
            } else {
                text
            }
        })
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<TokenId> {
        let encode =
            |text: &str| self.encode(text).unwrap_or_else(|_| self.trie.greedy_tokenize(text.as_bytes()));
        self.trie.tokenize_with_greedy_fallback(bytes, encode)
    }
}
