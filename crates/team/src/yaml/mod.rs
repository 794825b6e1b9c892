//! A YAML file whose values have locations. Reading one collects all of its problems.

pub(crate) mod command;
mod document;
mod environment;
mod error;
mod fields;
mod include;
mod item;
mod optional;
mod schema;
mod text;
mod tree;
mod types;
mod variables;

pub(crate) use document::Document;
pub(crate) use environment::read_variable_name;
pub use error::{FileError, Problem};
pub(crate) use fields::Fields;
pub(crate) use item::{Item, describe_unknown, find_nearest, merge_entries};
pub(crate) use optional::set_if_given;
pub(crate) use schema::generate_schema;
pub(crate) use text::read_file;
pub use text::read_text;
pub(crate) use types::{Key, Section, TEXT_OR_TEXTS, TEXTS, Type};
