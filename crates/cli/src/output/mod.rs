//! Everything that is printed. Standard output holds the answer, and standard error the progress.

pub(crate) mod batch;
pub(crate) mod calls;
pub(crate) mod figures;
pub(crate) mod log;
pub(crate) mod progress;
pub(crate) mod result;
pub(crate) mod text;
pub(crate) mod thread;
