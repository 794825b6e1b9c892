//! Gemini's `streamGenerateContent`.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::endpoint::Provider;
use super::format::{BodyContext, Decoder, Framing, WireFormat};
use super::history::{alternating, media, with_opaque};
use super::reply::{Reply, arguments_text, parse_chunk};
use super::{Reasoning, StructuredOutput, define_client, failure, schemas, with, without_unset};
use crate::{ErrorKind, Finish, Message, ModelError, Part, Role, Sampling, ToolCall, ToolChoice, Usage};

/// Stands for the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

static FORMAT: WireFormat = WireFormat {
    build_path: |base_path, name| {
        let method = format!("{}:streamGenerateContent", name.trim_start_matches("models/"));
        // A Vertex address already has its version.
        let version = (!base_path.contains("/publishers/")).then(|| "v1beta".to_owned());
        version.into_iter().chain(["models".into(), method]).collect()
    },
    query: &[("alt", "sse")],
    build_headers: |_| Vec::new(),
    build_body,
    framing: Framing::Lines,
    create_decoder: || Box::new(Lines::default()),
};

define_client!(
    /// A model behind the Gemini API. It reads `GOOGLE_GEMINI_BASE_URL`, and `GOOGLE_API_KEY` or `GEMINI_API_KEY`.
    Gemini, Provider::new("google", "google-compatible", |_| &FORMAT)
);

fn build_body(context: &BodyContext<'_>) -> Value {
    let schema = context.get_enforced_schema().map(schemas::for_gemini);
    let instructions = context.build_instructions(schema.is_some());
    let thinking = context.reasoning.as_ref().map(|reasoning| match reasoning {
        Reasoning::Off => json!({"thinkingBudget": 0}),
        Reasoning::Effort(effort) => json!({"includeThoughts": true, "thinkingLevel": effort.to_uppercase()}),
        Reasoning::Tokens(tokens) => json!({"includeThoughts": true, "thinkingBudget": tokens}),
    });
    let Sampling { temperature, top_p, seed, max_tokens } = *context.sampling;
    let config = without_unset(json!({
        "temperature": temperature, "topP": top_p, "seed": seed, "maxOutputTokens": max_tokens, "thinkingConfig": thinking,
        "responseMimeType": (context.output_mode != StructuredOutput::Prompt).then_some("application/json"), "responseJsonSchema": schema,
    }));
    let tools = context.tools.iter().map(|tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": schemas::for_gemini(&schemas::parameters(tool))}));
    let tool_choice = match context.get_enforced_choice() {
        ToolChoice::Auto => Value::Null,
        ToolChoice::Required => json!({"functionCallingConfig": {"mode": "ANY"}}),
        ToolChoice::Tool(name) => {
            json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [name]}})
        }
    };
    let body = without_unset(json!({
        "systemInstruction": instructions.map(|text| json!({"parts": [{"text": text}]})),
        "tools": (!context.tools.is_empty()).then(|| json!([{"functionDeclarations": tools.collect::<Value>()}])),
        "toolConfig": tool_choice,
        "generationConfig": config,
    }));
    let mut own_ids = HashSet::new();
    let turns = context.messages.iter().map(|message| match message.role {
        Role::Assistant => ("model", model_parts(message, &mut own_ids)),
        _ => ("user", user_parts(message, &own_ids)),
    });
    with(
        body,
        "contents",
        alternating(turns)
            .into_iter()
            .map(|(role, parts)| with(json!({"role": role}), "parts", parts))
            .collect::<Value>(),
    )
}

/// Only the ids that Gemini itself gave are sent back. They are added to `own_ids`.
fn model_parts<'a>(message: &'a Message, own_ids: &mut HashSet<&'a str>) -> Vec<Value> {
    let mut is_first_call = true;
    let wire = |(part, opaque): (&'a Part, &Value)| {
        let signature = opaque["thoughtSignature"].as_str();
        Some(without_unset(match part {
            Part::Text(text) if !text.is_empty() => json!({"text": text, "thoughtSignature": signature}),
            Part::Reasoning(text) => json!({"text": text, "thought": true, "thoughtSignature": signature?}),
            Part::Call(call) => {
                let id = opaque.get("id").map(|_| &*call.id);
                own_ids.extend(id);
                let signature = signature.or(std::mem::take(&mut is_first_call).then_some(UNSIGNED));
                json!({"functionCall": without_unset(json!({"id": id, "name": call.name, "args": call.arguments_object()})), "thoughtSignature": signature})
            }
            _ => return None,
        }))
    };
    with_opaque(message).filter_map(wire).collect()
}

fn user_parts(message: &Message, own_ids: &HashSet<&str>) -> Vec<Value> {
    let results = message.tool_results().map(|result| {
        let (id, key) = (own_ids.get(&*result.id), if result.is_error { "error" } else { "output" });
        json!({"functionResponse": without_unset(json!({"id": id, "name": result.name, "response": {key: result.text()}}))})
    });
    let text = Some(message.text()).filter(|text| !text.is_empty()).map(|text| json!({"text": text}));
    let mut parts: Vec<_> = results.chain(text).collect();
    for (part, media) in media(message) {
        if matches!(part, Part::File(_)) && media.name.is_some() {
            parts.push(json!({"text": media.format_label()}));
        }
        parts.push(json!({"inlineData": {"mimeType": media.media_type, "data": media.base64}}));
    }
    parts
}

/// An error can arrive as bare JSON between the events, which a parser of events would throw away.
#[derive(Default)]
struct Lines {
    bare: String,
    /// It goes on the text as a whole, of which more may follow.
    text_signature: Option<String>,
}

impl Decoder for Lines {
    fn add_chunk(&mut self, line: &str, reply: &mut Reply<'_>) -> Result<bool, ModelError> {
        let Some(data) = line.strip_prefix("data:") else {
            self.bare.extend(Some(line).filter(|line| {
                ![":", "event:", "id:", "retry:"].iter().any(|field| line.starts_with(field))
            }));
            return Ok(true);
        };
        let Chunk { candidates, usage_metadata: usage, prompt_feedback, error } = parse_chunk(data)?;
        error.map_or(Ok(()), |error| Err(failure::classify_stream_error(&error)))?;
        if let Some(input) = usage["promptTokenCount"].as_u64() {
            let count = |key| usage[key].as_u64().unwrap_or(0);
            let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
            reply.usage = Usage::call(
                input.saturating_add(count("toolUsePromptTokenCount")),
                count("cachedContentTokenCount"),
                output,
            );
        }
        reply.refusal.extend(
            prompt_feedback["blockReason"]
                .as_str()
                .map(|reason| format!("the prompt was blocked ({reason})")),
        );
        for Candidate { content, finish_reason } in candidates.into_iter().take(1) {
            content.parts.into_iter().for_each(|part| self.add_part(part, reply));
            match &*finish_reason {
                "" | "FINISH_REASON_UNSPECIFIED" => {}
                "STOP" => reply.finish = Some(Finish::Stop),
                "MAX_TOKENS" | "CONTINUATION" => reply.finish = Some(Finish::Length),
                "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "LANGUAGE" => {
                    reply.refusal += &format!("the reply was blocked ({finish_reason})")
                }
                "MISSING_THOUGHT_SIGNATURE" => {
                    return Err(ModelError::new(
                        ErrorKind::BadRequest,
                        "a call in the conversation lacks its signature",
                    ));
                }
                reason => {
                    return Err(ModelError::new(
                        ErrorKind::BadOutput,
                        format_args!("the reply ended as {reason}"),
                    ));
                }
            }
        }
        Ok(true)
    }

    fn finish_reply(&mut self, reply: &mut Reply<'_>) -> Result<(), ModelError> {
        if let Some(error) =
            serde_json::from_str::<Value>(&self.bare).ok().as_ref().and_then(failure::find_error_object)
        {
            return Err(failure::classify_stream_error(error));
        }
        if let Some((signature, index)) =
            self.text_signature.take().zip(reply.parts.iter().rposition(|part| matches!(part, Part::Text(_))))
        {
            reply.parts.insert(index + 1, Part::Opaque(json!({"thoughtSignature": signature})));
        }
        Ok(())
    }
}

impl Lines {
    fn add_part(
        &mut self,
        Piece { text, thought, thought_signature, function_call }: Piece,
        reply: &mut Reply<'_>,
    ) {
        let id = function_call.as_ref().and_then(|call| call.id.clone());
        match function_call {
            Some(call) => reply.parts.push(Part::Call(ToolCall::new(
                call.id.unwrap_or_default(),
                call.name,
                arguments_text(call.args).into(),
            ))),
            None if thought => reply.thought(&text),
            None => {
                self.text_signature = thought_signature.or(self.text_signature.take());
                return reply.text(&text);
            }
        }
        if id.is_some() || thought_signature.is_some() {
            reply.opaque(without_unset(json!({"id": id, "thoughtSignature": thought_signature})));
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    candidates: Vec<Candidate>,
    usage_metadata: Value,
    prompt_feedback: Value,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: Content,
    finish_reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    parts: Vec<Piece>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Piece {
    text: String,
    thought: bool,
    thought_signature: Option<String>,
    function_call: Option<Call>,
}

#[derive(Deserialize)]
struct Call {
    id: Option<String>,
    name: String,
    args: Option<Box<RawValue>>,
}
