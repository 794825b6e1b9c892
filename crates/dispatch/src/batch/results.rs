//! The output file. It is a log while the batch runs, and is rewritten in the rows' order at the end.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use consort_agent::Report;
use consort_core::Status;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::BatchRow;

const THREAD_PREFIX: &str = "batch-";
/// In hexadecimal digits.
const BATCH_HASH_LENGTH: usize = 8;
const LINE_START: &[u8] = br#"{"id":"#;

pub(super) struct ResultsFile {
    path: PathBuf,
    /// Locked, so that two batches cannot write it.
    file: File,
    length: u64,
    /// By thread, its latest line.
    lines: HashMap<Box<str>, LineLocation>,
}

#[derive(Clone, Copy)]
struct LineLocation {
    offset: u64,
    length: usize,
    is_done: bool,
}

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    status: Status,
    stop_reason: &'a RawValue,
    output: &'a RawValue,
    data: &'a RawValue,
    error: &'a RawValue,
    usage: &'a RawValue,
    thread: &'a str,
    row: &'a RawValue,
}

impl ResultsFile {
    /// A file that holds anything but a batch's results is refused untouched.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().read(true).append(true).create(true).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(io::Error::other("another batch is writing it")),
            // On a file system with no locks, the store's leases still keep a row from running twice.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        let mut results = Self { path: fs::canonicalize(path)?, file, length: 0, lines: HashMap::new() };
        results.index_lines().map(|()| results)
    }

    /// What the ids of this file's threads begin with. It is that of the results which it has, so that it can be moved.
    pub(super) fn get_thread_prefix(&self) -> String {
        let latest = self.lines.iter().max_by_key(|(_, line)| line.offset);
        match latest.and_then(|(thread, _)| thread.get(..THREAD_PREFIX.len() + BATCH_HASH_LENGTH)) {
            Some(prefix) => prefix.to_owned(),
            None => format!(
                "{THREAD_PREFIX}{}",
                &blake3::hash(self.path.as_os_str().as_encoded_bytes()).to_hex()[..BATCH_HASH_LENGTH]
            ),
        }
    }

    /// `None` if the thread has no result, and otherwise whether it is done.
    pub(super) fn is_done(&self, thread: &str) -> Option<bool> {
        self.lines.get(thread).map(|line| line.is_done)
    }

    pub(super) fn append_result(&mut self, index: usize, row: &BatchRow, report: &Report) -> io::Result<()> {
        let Report { status, stop_reason, output, data, error, usage, thread, .. } = report;
        let fields = json!({"id": null, "status": status, "stop_reason": stop_reason, "output": output, "data": data, "error": error, "usage": usage, "thread": thread, "row": null});
        let mut bytes = Vec::new();
        write_line(fields.to_string().as_bytes(), index, row, &mut bytes)?;
        self.file.write_all(&bytes)?;
        self.add_line(thread, *status, bytes.len());
        Ok(())
    }

    /// Replaces the file with the latest line of each of `threads`.
    pub(super) fn finish_in_order(mut self, rows: &[BatchRow], threads: &[Box<str>]) -> io::Result<()> {
        let replacement = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        let (mut writer, mut bytes) = (BufWriter::new(replacement.as_file()), Vec::new());
        for (index, (row, thread)) in rows.iter().zip(threads).enumerate() {
            let line = self
                .lines
                .get(thread)
                .ok_or_else(|| io::Error::other(format!("thread {thread} has no result")))?;
            bytes.resize(line.length, 0);
            self.file.seek(SeekFrom::Start(line.offset))?;
            self.file.read_exact(&mut bytes)?;
            write_line(&bytes, index, row, &mut writer)?;
        }
        writer.into_inner()?.sync_all()?;
        replacement.as_file().set_permissions(self.file.metadata()?.permissions())?;
        Ok(replacement.persist(&self.path).map(drop)?)
    }

    fn index_lines(&mut self) -> io::Result<()> {
        let (mut reader, mut bytes) = (BufReader::new(self.file.try_clone()?), Vec::new());
        for number in 1.. {
            bytes.clear();
            if reader.read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            let is_complete = bytes.ends_with(b"\n");
            match parse_line(&bytes) {
                Ok(line) if line.thread.starts_with(THREAD_PREFIX) => {
                    self.add_line(line.thread, line.status, bytes.len())
                }
                _ if bytes.trim_ascii().is_empty() => self.length += bytes.len() as u64,
                // A kill or a full disk cut the last line short. The store still has its result.
                Err(error)
                    if error.is_eof()
                        && !is_complete
                        && bytes.iter().zip(LINE_START).all(|(byte, expected)| byte == expected) =>
                {
                    return self.file.set_len(self.length);
                }
                _ => {
                    return Err(io::Error::other(format!(
                        "its line {number} is not a result of a batch, so it is not overwritten"
                    )));
                }
            }
            if !is_complete {
                self.length += 1;
                return self.file.write_all(b"\n");
            }
        }
        Ok(())
    }

    fn add_line(&mut self, thread: &str, status: Status, length: usize) {
        self.lines.insert(
            thread.into(),
            LineLocation { offset: self.length, length, is_done: status == Status::Done },
        );
        self.length += length as u64;
    }
}

fn parse_line(bytes: &[u8]) -> serde_json::Result<Line<'_>> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

/// Writes the result in `bytes` with the id and the columns that `row` has now.
fn write_line(bytes: &[u8], index: usize, row: &BatchRow, writer: &mut impl Write) -> io::Result<()> {
    let number = (index + 1).to_string();
    let id = serde_json::from_str(row.id.as_deref().unwrap_or(&number))?;
    serde_json::to_writer(
        &mut *writer,
        &Line { id, row: row.columns.as_deref().unwrap_or(RawValue::NULL), ..parse_line(bytes)? },
    )?;
    writer.write_all(b"\n")
}
