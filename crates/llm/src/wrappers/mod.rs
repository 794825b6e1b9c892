//! Behaviour that any model can be given. Each wrapper is a [`ChatModel`](crate::ChatModel) itself.

#[cfg(feature = "cache")]
pub(crate) mod cache;
pub(crate) mod fallback;
pub(crate) mod idle;
pub(crate) mod limits;
pub(crate) mod price;
pub(crate) mod retry;
pub(crate) mod think;

/// The methods that a wrapper leaves to the model in this field.
macro_rules! describe_as {
    ($field:tt) => {
        fn id(&self) -> &str {
            self.$field.id()
        }

        fn context_window(&self) -> Option<u32> {
            self.$field.context_window()
        }

        fn has_cached_reply(&self, request: &crate::Request) -> bool {
            self.$field.has_cached_reply(request)
        }
    };
}
use describe_as;
