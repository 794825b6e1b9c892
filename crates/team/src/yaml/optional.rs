/// Applies a builder's `setter` if the file gives a `value`.
pub(crate) fn set_if_given<B, T>(builder: B, value: Option<T>, setter: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => setter(builder, value),
        None => builder,
    }
}
