#![doc = include_str!("../README.md")]
// Parts of `yaml`, `table` and `team_file` serve only suite files or only batches.
#![cfg_attr(not(all(feature = "batches", feature = "suites")), allow(dead_code, unused_imports))]

#[cfg(feature = "batches")]
mod batch_input;
mod expression;
#[cfg(feature = "suites")]
mod suite_file;
#[cfg(any(feature = "batches", feature = "suites"))]
mod table;
mod team_file;
mod yaml;

#[cfg(feature = "batches")]
pub use batch_input::read_batch_rows;
#[cfg(feature = "suites")]
pub use suite_file::{Contender, SuiteFile, read_scores};
pub use team_file::TeamFile;
pub use yaml::{FileError, Problem, read_text};

/// The JSON Schema of team and suite files, for editors. Loading a file checks more than this can.
pub fn generate_schema() -> serde_json::Value {
    yaml::generate_schema(&[
        &team_file::keys::ROOT,
        #[cfg(feature = "suites")]
        &suite_file::keys::ROOT,
    ])
}
