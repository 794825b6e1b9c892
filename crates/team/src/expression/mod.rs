//! Templates in Jinja, and conditions in CEL. Both are checked when a file is read, and bounded when they are evaluated.

mod condition;
mod names;
mod template;
mod value_template;

pub(crate) use condition::Condition;
pub(crate) use names::Names;
pub(crate) use template::{Template, create_variables};
pub(crate) use value_template::ValueTemplate;
