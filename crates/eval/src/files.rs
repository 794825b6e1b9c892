//! Files that hold conversations, and so are as private as the store.

use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::NamedTempFile;

use crate::EvalError;

const BUFFER_BYTES: usize = 64 << 10;

pub(crate) fn create_private_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Replaces the file whole or not at all. Only its owner can read it.
pub(crate) fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), EvalError> {
    let write_and_rename = || {
        let directory = path.parent().unwrap_or(path);
        create_private_directory(directory)?;
        let draft = NamedTempFile::new_in(directory)?;
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, draft.as_file());
        write(&mut writer)?;
        writer.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
        io::Result::Ok(draft.persist(path).map(drop)?)
    };
    write_and_rename().map_err(|error| EvalError::file(path, error))
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub(crate) fn open_text(path: &Path) -> Result<impl BufRead + use<>, EvalError> {
    let file = File::open(path).map_err(|error| EvalError::file(path, error))?;
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    Ok(BufReader::with_capacity(BUFFER_BYTES, decoder))
}

pub(crate) fn remove_if_present(path: &Path) -> Result<(), EvalError> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(EvalError::file(path, error)),
        _ => Ok(()),
    }
}
