//! The task of `run`: its text, its attachments, and standard input.

use std::io::Read;
use std::path::{Path, PathBuf};

use consort_agent::Task;
use consort_llm::{Media, Message, Part};

use crate::failure::Failure;
use crate::output::text::tell;

const STDIN: &str = "-";
const MAX_TASK_BYTES: u64 = 128 << 20;
const MAX_ATTACHMENT_BYTES: u64 = 32 << 20;

pub(super) fn read_task(text: String, attachments: &[PathBuf]) -> Result<Task, Failure> {
    if count_stdin_uses(&text, attachments) > 1 {
        return Err(Failure::usage("standard input can be read once, but `-` is given more than once"));
    }
    let mut message = Message::user(if text == STDIN { read_stdin_text()? } else { text });
    for path in attachments {
        let attachment = read_attachment(path);
        message.parts.push(
            attachment
                .map_err(|problem| Failure::usage(format_args!("--attach {}: {problem}", path.display())))?,
        );
    }
    message.parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
    Ok(message.into())
}

pub(super) fn count_stdin_uses(text: &str, attachments: &[PathBuf]) -> usize {
    usize::from(text == STDIN) + attachments.iter().filter(|path| *path == Path::new(STDIN)).count()
}

/// Returns whether it warned. The input is left unread, because it may belong to a shell's `while read` loop.
pub(super) fn warn_of_unread_stdin() -> bool {
    #[cfg(unix)]
    let has_input = !std::io::IsTerminal::is_terminal(&std::io::stdin())
        && rustix::io::ioctl_fionread(std::io::stdin()).is_ok_and(|byte_count| byte_count > 0);
    #[cfg(not(unix))]
    let has_input = false;
    if has_input {
        tell(
            "warning: standard input is not sent to the team; add `--attach -` to send it, or `< /dev/null` to ignore it",
        );
    }
    has_input
}

fn read_stdin_text() -> Result<String, Failure> {
    let text = consort_team::read_text(std::io::stdin(), MAX_TASK_BYTES);
    Ok(text
        .map_err(|problem| Failure::usage(format_args!("standard input: {problem}")))?
        .trim_end()
        .to_owned())
}

fn read_attachment(path: &Path) -> Result<Part, String> {
    let (source, name): (Box<dyn Read>, _) = match path.file_name() {
        _ if path == Path::new(STDIN) => (Box::new(std::io::stdin()), "standard input".into()),
        name => (
            Box::new(std::fs::File::open(path).map_err(|error| error.to_string())?),
            name.unwrap_or_default().to_string_lossy(),
        ),
    };
    let mut bytes = Vec::new();
    source.take(MAX_ATTACHMENT_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.is_empty() {
        return Err("it is empty".into());
    }
    if bytes.len() as u64 > MAX_ATTACHMENT_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_ATTACHMENT_BYTES >> 20));
    }
    // By content, because providers reject a JPEG that is named and labelled as a PNG.
    let media_type = infer::get(&bytes).map_or("text/plain", |kind| kind.mime_type());
    match Media::from_bytes(media_type, &bytes).named(name).into_part() {
        Part::File(media) if !media.is_pdf() && media.decode_text().is_none() => {
            Err("it is not PNG, JPEG, GIF, WebP, PDF or Unicode text; convert it, or save it as UTF-8".into())
        }
        part => Ok(part),
    }
}
