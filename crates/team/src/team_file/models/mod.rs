//! `model:` and `models:`.

mod create;
mod registry;
mod settings;

pub(crate) use registry::Models;
pub(crate) use settings::read_headers;
