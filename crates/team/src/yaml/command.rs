//! A program and its arguments, as a file gives them.

use std::path::PathBuf;

use consort_agent::CommandLine;

use crate::yaml::{Fields, Item, read_variable_name};

pub(crate) struct Command<'a> {
    /// Never empty.
    pub(crate) words: Vec<&'a str>,
    pub(crate) directory: PathBuf,
}

impl<'a> Command<'a> {
    pub(crate) fn read(item: Item<'a>) -> Option<Self> {
        match item.read_each(Item::text)? {
            words if words.is_empty() => item.fail(
                "the command is empty; give the program and its arguments, such as `[python3, refund.py]`",
            ),
            words => Some(Self { words, directory: item.directory().to_owned() }),
        }
    }

    /// The files that it names: as a word, after `--option=`, or inside a script for `sh -c`.
    pub(crate) fn list_files(&self) -> Vec<PathBuf> {
        let pieces = self.words.iter().flat_map(|word| {
            let parts = word.split('>').enumerate().flat_map(|(index, part)| {
                let pieces = part.split(|letter: char| letter.is_whitespace() || "='\";|&<".contains(letter));
                // What follows `>` is written to, and so changes with every run.
                pieces.filter(|piece| !piece.is_empty()).skip(usize::from(index > 0))
            });
            [*word].into_iter().chain(parts)
        });
        let mut files: Vec<_> =
            pieces.map(|piece| self.directory.join(piece)).filter(|path| path.is_file()).collect();
        files.dedup();
        files
    }

    pub(crate) fn to_command_line(&self) -> CommandLine {
        CommandLine::new(self.words[0], self.words[1..].iter().copied()).folder(&self.directory)
    }
}

/// Reads `command`, `cwd` and `env`, and adds the files that the command names to its document's sources.
pub(crate) fn read_command_line(fields: &mut Fields<'_>) -> Option<CommandLine> {
    let (command, cwd) = (fields.require("command").and_then(Command::read), fields.get("cwd"));
    let variables = fields.get("env").and_then(|item| item.read_each(read_variable_name)).unwrap_or_default();
    let mut command = command?;
    if let Some(cwd) = cwd {
        command.directory.push(cwd.text()?);
        if !command.directory.is_dir() {
            return cwd.fail(format_args!("there is no directory {}", command.directory.display()));
        }
    }
    fields.item().add_sources(command.list_files());
    Some(command.to_command_line().env(variables))
}

/// A hash of some text and of these files' contents.
pub(crate) fn compute_version(text: &str, files: &[PathBuf]) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(text.as_bytes());
    for path in files {
        let contents = std::fs::File::open(path)
            .and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
        hasher.update(format!("{:?}", contents.ok()).as_bytes());
    }
    hasher.finalize().to_hex()[..16].to_owned()
}
