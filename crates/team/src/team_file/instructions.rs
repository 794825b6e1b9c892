//! `instructions:`.

use std::sync::Arc;

use consort_agent::{LlmAgent, PromptScope, Result};

use crate::expression::{Names, Template, create_variables};
use crate::yaml::Item;

const MAX_PROMPT_FILE_BYTES: u64 = 16 << 20;
const PART_SEPARATOR: &str = "\n\n";

#[derive(Default)]
pub(super) struct Instructions(Vec<Part>);

enum Part {
    Text(String),
    Template(Template),
}

impl Instructions {
    pub(super) fn read(item: Item<'_>) -> Option<Self> {
        item.read_one_or_each(read_part).map(Self)
    }

    /// With their templates unrendered, they are also the agent's default description.
    pub(super) fn add_to_agent(self, agent: LlmAgent) -> LlmAgent {
        let sources = self.0.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Template(template) => template.get_source(),
        });
        let agent = agent.instructions(sources.collect::<Vec<_>>().join(PART_SEPARATOR));
        if self.list_templates().next().is_none() {
            return agent;
        }
        let instructions = Arc::new(self);
        let checked = instructions.clone();
        agent.instructions_with(move |scope| instructions.render_text(scope)).require_context(
            move |context| checked.list_templates().try_for_each(|template| template.check_context(context)),
        )
    }

    fn list_templates(&self) -> impl Iterator<Item = &Template> {
        self.0
            .iter()
            .filter_map(|part| if let Part::Template(template) = part { Some(template) } else { None })
    }

    fn render_text(&self, scope: &PromptScope<'_>) -> Result<String> {
        let variables = create_variables(scope.context, scope.task, scope.now);
        let texts = self.0.iter().map(|part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Template(template) => template.render_text(&variables),
        });
        let mut texts = texts.collect::<Result<Vec<_>>>()?;
        texts.retain(|text| !text.is_empty());
        Ok(texts.join(PART_SEPARATOR))
    }
}

fn read_part(item: Item<'_>) -> Option<Part> {
    if !item.is_map() {
        let text = item.text()?;
        if text.split("{{").skip(1).any(|rest| rest.trim_start_matches(['-', ' ']).starts_with("context.")) {
            return item.fail("plain text is sent as it is, so `{{ context.` would not be filled in; write `{template: \"...\"}`");
        }
        return Some(Part::Text(text.to_owned()));
    }
    let (mut fields, names) = (item.fields()?, Names::for_prompt());
    match ["file", "template", "template_file"].map(|key| fields.get(key)) {
        [Some(file), None, None] => file.read_named_file(MAX_PROMPT_FILE_BYTES).map(Part::Text),
        [None, Some(template), None] => Template::read(template, &names).map(Part::Template),
        [None, None, Some(file)] => Template::check_parsed(
            Template::parse(&file.read_named_file(MAX_PROMPT_FILE_BYTES)?),
            file,
            &names,
        )
        .map(Part::Template),
        _ => {
            fields.skip_unknown_key_check();
            item.fail("expected text, or one of `{file}`, `{template}` and `{template_file}`; put quotes around text that has `: ` in it")
        }
    }
}
