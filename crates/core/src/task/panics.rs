//! Turns a panic in the user's code into an error.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;
use futures_util::future::CatchUnwind;

use crate::{Error, Result};

/// A run's work. It is dropped to cancel it.
pub type Work<T> = std::pin::Pin<Box<dyn Future<Output = Result<T>> + Send>>;

/// Work that cannot panic. Its output goes through [`flatten_panic`].
pub(crate) type PanicSafeWork<T> = CatchUnwind<AssertUnwindSafe<Work<T>>>;

pub(crate) fn flatten_panic<T>(result: std::thread::Result<Result<T>>) -> Result<T> {
    result.unwrap_or_else(|panic| Err(Error::panicked(&*panic)))
}

pub(crate) fn catch_panic<T>(code: impl FnOnce() -> Result<T>) -> Result<T> {
    flatten_panic(catch_unwind(AssertUnwindSafe(code)))
}

/// Covers both making the work and running it.
#[inline(always)]
pub(crate) fn catch_panic_async<T: Send + 'static>(start: impl FnOnce() -> Work<T>) -> PanicSafeWork<T> {
    let started = catch_unwind(AssertUnwindSafe(start));
    let work = started.unwrap_or_else(|panic| std::future::ready(Err(Error::panicked(&*panic))).boxed());
    AssertUnwindSafe(work).catch_unwind()
}
