//! Writing text that came from users, models and tools, without letting it steer the terminal.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use crate::failure::Failure;

/// Prints a line on standard output: exactly as it is to a file or a pipe, and made harmless on a
/// terminal. If the reader has gone, nobody is left to mind.
pub(crate) fn print(line: impl Display) -> Result<(), Failure> {
    let (mut stdout, line) = (io::stdout().lock(), line.to_string());
    let line = if stdout.is_terminal() { harmless(&line) } else { line };
    match writeln!(stdout, "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::failed(format_args!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Escapes change no JSON value, so this is harmless wherever it goes.
pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    print(harmless(&serde_json::to_string(value).map_err(Failure::failed)?))
}

/// Prints a line on standard error.
pub(crate) fn tell(line: impl Display) {
    write_error_stream(&format!("{}\n", harmless(&line.to_string())));
}

/// `text` must be harmless already.
pub(super) fn write_error_stream(text: &str) {
    // There is nowhere left to report that this failed.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Spells out control characters, and those that reorder or hide text, as JSON would. Line breaks and tabs stay.
pub(crate) fn harmless(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        match letter {
            '\n' | '\t' => clean.push(letter),
            '\0'..='\x1f'
            | '\x7f'..='\u{9f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{200b}'
            | '\u{feff}'
            | '\u{e0000}'..='\u{e007f}' => {
                clean.extend(letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")))
            }
            _ => clean.push(letter),
        }
    }
    clean
}

/// Indents later lines, so that none can pass for another speaker's or for Consort's.
pub(crate) fn indented(text: &str) -> String {
    text.replace('\n', "\n    ")
}

/// The start of `text`, on one line.
pub(crate) fn brief(text: &str) -> String {
    start_of(text, 160)
}

pub(crate) fn start_of(text: &str, bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(bytes)];
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if start.len() < text.len() { line + "…" } else { line }
}

/// Aligned columns, with each cell harmless and on one line.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = tabwriter::TabWriter::new(Vec::new()).minwidth(0);
    for row in [header.map(String::from)].into_iter().chain(rows) {
        // Writing to memory cannot fail.
        let _ = writeln!(table, "{}", row.map(|cell| harmless(&cell).replace(['\n', '\t'], " ")).join("\t"));
    }
    let aligned = table.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&aligned).lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}
