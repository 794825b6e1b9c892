//! Makes a conversation fit a model's context window. The conversation itself loses nothing.

use consort_llm::{Message, Part, Role};

use crate::{Entry, Transcript};

/// Fewer than a token has on average, which leaves space for the reply.
pub(crate) const BYTES_PER_TOKEN: usize = 3;
const OMISSION_NOTICE: &str = "[Earlier messages were left out here, to fit the context window.]";
const TRUNCATION_NOTICE_BYTES: usize = 80;

/// What an agent does with the oldest turns of a conversation that no longer fits its model's window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compaction {
    /// Leaves them out.
    #[default]
    Trim,
    /// Has its model summarise them.
    Summarize,
}

/// An [extension](crate::Context::provide) for a caller that can split its task. A task that exceeds a
/// model's known context window then fails as `context_overflow`, without a request to the server.
#[derive(Clone, Copy, Debug)]
pub struct RejectOversizedTask;

/// Which of a conversation's entries are sent.
pub(crate) struct CompactionPlan {
    entries: Vec<Entry>,
    /// Those before this are left out, unless they are pinned.
    pub(crate) start: usize,
    /// The task and, if they are small, the thread's first message and the one just before the task.
    pinned: Vec<usize>,
    pub(crate) cut_results: usize,
}

impl CompactionPlan {
    /// For `max_request_bytes` bytes. The task and the latest turn stay even if they are larger.
    pub(crate) fn new(transcript: &Transcript, speaker: &str, max_request_bytes: usize) -> Self {
        let mut entries: Vec<_> = transcript.expand_asides(speaker).entries().cloned().collect();
        let original_entries = entries.clone();
        let mut cut_results = truncate_results(&mut entries, max_request_bytes / 2);
        let is_user = |index: &usize| matches!(entries[*index], Entry::User(_));
        let task = (0..entries.len()).rfind(is_user);
        let extras = [Some(0), task.and_then(|task| task.checked_sub(1))].into_iter().flatten();
        let pinned = extras
            .filter(|index| {
                *index < entries.len()
                    && is_user(index)
                    && get_size(&entries[*index]) <= max_request_bytes / 4
            })
            .chain(task)
            .collect();
        let mut plan = Self { entries, start: 0, pinned, cut_results };
        plan.start = plan.find_first_kept_index(max_request_bytes);

        let kept = &plan.entries[plan.start..];
        let results = kept.iter().filter(|entry| is_results(entry));
        let (spare_bytes, count) = (
            max_request_bytes.saturating_sub(plan.get_size() - results.clone().map(get_size).sum::<usize>()),
            results.flat_map(get_parts).count(),
        );
        if plan.get_size() > max_request_bytes && count > 0 {
            plan.entries = original_entries;
            cut_results = truncate_results(&mut plan.entries[plan.start..], spare_bytes / count);
        }
        Self { cut_results, ..plan }
    }

    /// How many entries are not sent.
    pub(crate) fn left_out(&self) -> usize {
        (0..self.start).filter(|index| !self.pinned.contains(index)).count()
    }

    /// Some of the entries as labelled text, for a summary.
    pub(crate) fn render_text(&self, range: std::ops::Range<usize>) -> Option<String> {
        let labelled = |entry: &Entry| {
            if let Entry::User(message) = entry {
                Entry::said("user", message.clone())
            } else {
                entry.clone()
            }
        };
        let entries = self.entries.get(range).filter(|entries| !entries.is_empty())?;
        Some(
            entries.iter().map(labelled).collect::<Transcript>().view("").iter().map(Message::text).collect(),
        )
    }

    /// The conversation, with a note or a summary where entries are left out.
    pub(crate) fn into_entries(self, summary: Option<&str>) -> Vec<Entry> {
        let note = summary.map_or(OMISSION_NOTICE.to_owned(), |summary| {
            format!("[A summary of the earlier conversation: {summary}]")
        });
        let gap = (0..self.start).find(|index| !self.pinned.contains(index));
        let keep = |(index, entry): (usize, Entry)| {
            if gap == Some(index) {
                return Some(Entry::User(Message::user(&note)));
            }
            (index >= self.start || self.pinned.contains(&index)).then_some(entry)
        };
        self.entries.into_iter().enumerate().filter_map(keep).collect()
    }

    fn get_size(&self) -> usize {
        let sent = self
            .entries
            .iter()
            .enumerate()
            .filter(|(index, _)| *index >= self.start || self.pinned.contains(index));
        OMISSION_NOTICE.len() + sent.map(|(_, entry)| get_size(entry)).sum::<usize>()
    }

    /// A quarter of `max_request_bytes` is freed at a time, so that the next requests begin alike and prompt caches hit.
    fn find_first_kept_index(&self, max_request_bytes: usize) -> usize {
        let step = (max_request_bytes / 4).max(1);
        let bytes_to_free = self.get_size().saturating_sub(max_request_bytes).next_multiple_of(step);
        let freed_before = self.entries.iter().enumerate().scan(0, |freed, (index, entry)| {
            let before = *freed;
            *freed += if self.pinned.contains(&index) { 0 } else { get_size(entry) };
            Some((index, before))
        });
        // A result is never first, so it stays or goes with its call.
        let starts: Vec<_> = freed_before.filter(|(index, _)| !is_results(&self.entries[*index])).collect();
        let mut sufficient_starts = starts.iter().filter(|(_, freed)| *freed >= bytes_to_free);
        let at_message = sufficient_starts.clone().find(|(index, freed)| {
            *freed <= bytes_to_free + step && matches!(self.entries[*index], Entry::User(_))
        });
        at_message
            .filter(|_| bytes_to_free > 0)
            .or(sufficient_starts.next())
            .or(starts.last())
            .map_or(0, |(index, _)| *index)
    }
}

/// The start of `text`, marked if that is not all of it, in about `max_bytes` bytes.
pub fn truncate_with_notice(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes.max(TRUNCATION_NOTICE_BYTES) {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(max_bytes.saturating_sub(TRUNCATION_NOTICE_BYTES))];
    format!("{start}\n[cut to fit the context window: {} more bytes]", text.len() - start.len())
}

/// Returns how many were cut.
fn truncate_results(entries: &mut [Entry], max_bytes: usize) -> usize {
    let mut count = 0;
    for entry in entries {
        let Entry::Said { message, .. } = entry else { continue };
        for part in &mut message.parts {
            let Part::Result(result) = part else { continue };
            let text = Message::new(Role::User, result.parts.clone()).text();
            if text.len() > max_bytes.max(TRUNCATION_NOTICE_BYTES) {
                result.parts.retain(|part| !matches!(part, Part::Text(_)));
                result.parts.insert(0, Part::Text(truncate_with_notice(&text, max_bytes)));
                count += 1;
            }
        }
    }
    count
}

fn get_size(entry: &Entry) -> usize {
    const LABEL_BYTES: usize = 48;
    match entry {
        Entry::User(message) => message.size(),
        Entry::Said { message, .. } => LABEL_BYTES + message.size(),
        Entry::Aside { text, .. } => LABEL_BYTES + text.len(),
        Entry::Transferred { transfer, .. } => LABEL_BYTES + transfer.reason.len(),
    }
}

fn get_parts(entry: &Entry) -> &[Part] {
    if let Entry::Said { message, .. } = entry { &message.parts } else { &[] }
}

fn is_results(entry: &Entry) -> bool {
    matches!(entry, Entry::Said { message, .. } if message.role == Role::Tool)
}
