#![doc = include_str!("../README.md")]

mod builder;
mod error;
mod local;
mod providers;

pub use builder::{ModelBuilder, build_built_in_model, build_model};
pub use consort_llm::providers::Settings;
pub use error::InvalidModel;
pub use local::{LocalModels, get_built_in_model_id};
pub use providers::{list_providers, read_address_variables};
