use std::io::{ErrorKind, Read};
use std::path::Path;

use super::{FileError, Problem};

pub(crate) fn read_file(path: &Path, max_bytes: u64) -> Result<String, FileError> {
    let text =
        std::fs::File::open(path).map_err(describe_read_error).and_then(|file| read_text(file, max_bytes));
    text.map_err(|message| FileError { path: path.to_owned(), problems: vec![Problem::new(None, message)] })
}

/// Reads up to `max_bytes` bytes of text as people save it: UTF-8, or UTF-16 with a byte-order mark.
/// The error says what is wrong, and what to do.
pub fn read_text(source: impl Read, max_bytes: u64) -> Result<String, String> {
    let mut text = String::new();
    let decoder =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    match decoder.take(max_bytes + 1).read_to_string(&mut text) {
        Ok(length) if length as u64 > max_bytes => Err(format!("it is larger than {} MiB", max_bytes >> 20)),
        Ok(_) if text.contains('\0') => Err(describe_read_error(ErrorKind::InvalidData.into())),
        result => result.map(|_| text).map_err(describe_read_error),
    }
}

fn describe_read_error(error: std::io::Error) -> String {
    match error.kind() {
        ErrorKind::InvalidData => {
            "it is not UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8".into()
        }
        ErrorKind::NotFound => "there is no such file; check the path".into(),
        ErrorKind::IsADirectory => "it is a folder; give the path of a file".into(),
        _ => format!("it cannot be read: {error}"),
    }
}
