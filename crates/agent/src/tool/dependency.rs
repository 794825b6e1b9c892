use std::any::type_name;
use std::ops::Deref;
use std::sync::Arc;

use consort_core::{Context, Error, Result};

/// A dependency of type `T`, as a parameter of a [`#[tool]`](macro@crate::tool) or of a workflow's step.
///
/// A tool gets the `T` that was given to [`Runner::provide`](crate::Runner::provide). A step gets its
/// own configuration, or else what its workflow's builder was provided.
#[derive(Debug)]
pub struct Dep<T>(pub Arc<T>);

impl<T: Send + Sync + 'static> Dep<T> {
    /// The [extension](Context::extension) of this type, or an error that names the type.
    pub fn from_context(cx: &Context) -> Result<Self> {
        cx.extension().map(Self).ok_or_else(|| {
            Error::new(
                "missing_dependency",
                format_args!("no `{}` was provided; call `provide` on the runner with one", type_name::<T>()),
            )
        })
    }
}

impl<T> Clone for Dep<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Dep<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
