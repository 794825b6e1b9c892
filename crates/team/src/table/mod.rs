//! A table as people save it: CSV with commas, semicolons or tabs, JSON Lines, or a JSON array.

mod columns;
mod rows;

pub(crate) use columns::{Columns, normalize_name};
pub(crate) use rows::{Cell, Row, RowSource, read_table_text};
