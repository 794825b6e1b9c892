use consort_core::Result;
use serde_json::Value;

use super::{Names, Template};
use crate::yaml::Item;

/// JSON whose strings are templates. Values are inserted after it is parsed, so they cannot change its structure.
pub(crate) enum ValueTemplate {
    Literal(Value),
    Template(Template),
    List(Vec<ValueTemplate>),
    Map(Vec<(String, ValueTemplate)>),
}

impl ValueTemplate {
    pub(crate) fn read(item: Item<'_>, names: &Names) -> Option<Self> {
        if item.is_list() {
            return item.read_each(|item| Self::read(item, names)).map(Self::List);
        } else if item.is_map() {
            let read_entry = |(key, value): (Item<'_>, Item<'_>)| {
                Some((key.text()?.to_owned(), Self::read(value, names)?))
            };
            let entries: Vec<_> = item.read_entries()?.into_iter().map(read_entry).collect();
            return entries.into_iter().collect::<Option<_>>().map(Self::Map);
        }
        match item.json()? {
            Value::String(text) if ["{{", "{%"].iter().any(|opening| text.contains(opening)) => {
                Template::check_parsed(Template::parse_typed(&text), item, names).map(Self::Template)
            }
            value => Some(Self::Literal(value)),
        }
    }

    pub(crate) fn list_paths(&self) -> Vec<Vec<String>> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Template(template) => template.list_paths().to_vec(),
            Self::List(items) => items.iter().flat_map(Self::list_paths).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(_, value)| value.list_paths()).collect(),
        }
    }

    pub(crate) fn render_value(&self, variables: &Value) -> Result<Value> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Template(template) => template.render_value(variables),
            Self::List(items) => items.iter().map(|item| item.render_value(variables)).collect(),
            Self::Map(entries) => {
                entries.iter().map(|(key, value)| Ok((key, value.render_value(variables)?))).collect()
            }
        }
    }
}
