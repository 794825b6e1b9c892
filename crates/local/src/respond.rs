//! Answers a request. Offered tools, a small model chooses first and writes second: asked to do
//! both at once, it calls a tool even when it is only being greeted.

use consort_llm::{
    Finish, Message, Part, Request, Response, Role, Sampling, Schema, ToolCall, ToolSpec, Usage,
};
use serde_json::{Value, json};

use crate::engine::{Engine, Session};
use crate::generate::{Generated, generate};
use crate::prompts::{self, Prompt};
use crate::{Failure, News, Result};

pub(crate) fn respond(
    engine: &mut Engine,
    id: &str,
    request: &Request,
    sampling: &Sampling,
    news: &News,
) -> Result<Response> {
    let is_media = |part: &Part| matches!(part, Part::Image(_) | Part::File(_));
    if request.messages.iter().any(|message| message.parts.iter().any(is_media)) {
        return Err(Failure::new("it reads only text, not pictures or documents"));
    }
    let mut call = Call { engine, request, sampling, news, read: 0, reused: 0, written: 0 };
    let (part, finish) = call.answer()?;
    let usage = Usage::call(call.read as u64, call.reused as u64, call.written as u64);
    Ok(Response::new(id, request, Message::new(Role::Assistant, vec![part]), finish, usage))
}

struct Call<'a> {
    engine: &'a mut Engine,
    request: &'a Request,
    sampling: &'a Sampling,
    news: &'a News,
    read: usize,
    reused: usize,
    written: usize,
}

impl<'a> Call<'a> {
    fn answer(&mut self) -> Result<(Part, Finish)> {
        if let Some(tool) = self.choose()? {
            let (call, finish) = self.write_call(tool)?;
            // Small models ask again for what they have just been given, and would for ever.
            if !self.was_just_made(&call) {
                return Ok((Part::Call(call), finish));
            }
        }
        if let Some((field, options)) = self.request.schema.as_ref().and_then(Schema::as_choice) {
            let end = self.engine.vocabulary.ends[0];
            // With its end, or a name would never lose to a longer one that begins with it.
            let whole =
                |(name, _): &(&str, &str)| Ok([self.engine.vocabulary.encode(name)?, vec![end]].concat());
            let names = options.iter().map(whole).collect::<Result<Vec<_>>>()?;
            let best = self.likeliest(&prompts::option(self.request, &options), &names)?;
            self.written += best.map_or(0, |best| names[best].len());
            return Ok((
                Part::Text(json!({field: best.map(|best| options[best].0)}).to_string()),
                Finish::Stop,
            ));
        }
        let schema = self.request.schema.as_ref().map(Schema::portable);
        let Generated { text, finish, .. } = self.write(&prompts::reply(self.request), schema, true)?;
        Ok((Part::Text(text), finish))
    }

    /// The tool whose whole name is likeliest, or `None` to reply.
    fn choose(&mut self) -> Result<Option<&'a ToolSpec>> {
        if self.request.tools.is_empty() {
            return Ok(None);
        }
        let (prompt, options) = prompts::choice(self.request);
        let (tools, tool_choice) = (&self.request.tools, &self.request.tool_choice);
        let is_allowed = |index: &usize| {
            tools.get(*index).map_or(tool_choice.is_auto(), |tool| tool_choice.allows_tool(&tool.name))
        };
        let indices: Vec<_> = (0..options.len()).filter(is_allowed).collect();
        if let [index] = indices[..] {
            return Ok(tools.get(index));
        }
        let options: Vec<_> = indices
            .iter()
            .map(|index| self.engine.vocabulary.encode(&options[*index]))
            .collect::<Result<_>>()?;
        Ok(self.likeliest(&prompt, &options)?.and_then(|position| tools.get(indices[position])))
    }

    fn likeliest(&mut self, prompt: &Prompt, continuations: &[Vec<u32>]) -> Result<Option<usize>> {
        self.read(prompt)?.likeliest(continuations)
    }

    fn write_call(&mut self, tool: &ToolSpec) -> Result<(ToolCall, Finish)> {
        let mut schema = tool.parameters.portable().clone();
        if schema["properties"].as_object().is_none_or(|properties| properties.is_empty()) {
            return Ok((ToolCall::new("", &tool.name, json!({})), Finish::Stop));
        }
        schema.as_object_mut().map(|schema| schema.entry("additionalProperties").or_insert(false.into()));
        let Generated { text, finish, .. } =
            self.write(&prompts::arguments(self.request, tool), Some(&schema), false)?;
        Ok((ToolCall::new("", &tool.name, text.into()), finish))
    }

    fn was_just_made(&self, call: &ToolCall) -> bool {
        let this_turn = self.request.messages.iter().rev().take_while(|message| message.role != Role::User);
        this_turn
            .flat_map(Message::calls)
            .any(|made| (&made.name, &made.arguments) == (&call.name, &call.arguments))
    }

    fn write(&mut self, prompt: &Prompt, schema: Option<&Value>, stream: bool) -> Result<Generated> {
        let sampling = self.sampling;
        let generated = generate(&mut self.read(prompt)?, schema, sampling, stream)?;
        self.written += generated.tokens;
        Ok(generated)
    }

    fn read(&mut self, prompt: &Prompt) -> Result<Session<'_>> {
        let tokens = self.engine.vocabulary.prompt(&prompt.turns, &prompt.opening)?;
        let session = self.engine.read(&tokens, self.news)?;
        self.read += tokens.len();
        self.reused += session.reused;
        Ok(session)
    }
}
