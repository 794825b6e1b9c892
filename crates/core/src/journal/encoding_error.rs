use crate::{Error, ErrorCode};

pub(super) fn create_encoding_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::StoredValue, format_args!("a value cannot be stored: {cause}"))
}
