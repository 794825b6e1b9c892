//! A conversation among a user and any number of agents.

use std::sync::Arc;

use consort_llm::{Message, Part, Role};

use super::Entry;
use super::segment::{Segment, SequenceHash};

/// Who said what, in order. Cloning it and adding to the clone copy nothing that was there.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    segments: Vec<Arc<Segment>>,
    /// The names in each team that it has been given to, including members who have not spoken.
    teams: Vec<Arc<[String]>>,
}

impl Transcript {
    /// Its entries, oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.segments.iter().flat_map(|segment| segment.entries.iter())
    }

    /// This conversation, continued.
    #[must_use]
    pub fn with(&self, entries: impl IntoIterator<Item = Entry>) -> Self {
        let segments = self.segments.iter().cloned().chain([Arc::new(Segment::new(entries))]).collect();
        Self { segments, teams: self.teams.clone() }
    }

    /// A new conversation for a worker: `task`, with the attachments of the user's messages in this one.
    #[must_use]
    pub fn delegate(&self, task: impl Into<String>) -> Self {
        let get_attachments = |message: &Message| {
            let mut parts: Vec<_> =
                message.parts.iter().filter(|part| part.as_media().is_some()).cloned().collect();
            // The worker's own task is text, so a model that cannot read these may still do it.
            parts.iter_mut().for_each(mark_optional);
            parts
        };
        let mut attachments: Vec<_> = self.get_user_messages().map(get_attachments).collect();
        let mut task = Message::user(task);
        task.parts.extend(attachments.pop().unwrap_or_default());
        // Earlier attachments are entries of their own, which compaction can leave out.
        let earlier = attachments
            .into_iter()
            .filter(|parts| !parts.is_empty())
            .map(|parts| Message::new(Role::User, parts));
        earlier.chain([task]).map(Entry::User).collect()
    }

    /// Appends `later`. Segments of similar length are merged, so that there are O(log n) of them.
    pub(crate) fn append(&mut self, later: &Self) {
        self.segments.extend(later.segments.iter().cloned());
        while let [.., first, second] = &self.segments[..]
            && first.entries.len() <= 2 * second.entries.len()
        {
            let merged = Arc::new(first.concatenate(second));
            self.segments.truncate(self.segments.len() - 2);
            self.segments.push(merged);
        }
    }

    /// A hash of its entries.
    pub(crate) fn compute_hash(&self) -> u128 {
        self.segments
            .iter()
            .map(|segment| segment.get_hash())
            .fold(SequenceHash::EMPTY, SequenceHash::concatenate)
            .value
    }

    pub(crate) fn add_team(mut self, member_names: Arc<[String]>) -> Self {
        self.teams.push(member_names);
        self
    }

    pub(crate) fn get_team_members(&self) -> impl Iterator<Item = &str> {
        self.teams.iter().flat_map(|names| names.iter().map(String::as_str))
    }

    /// A conversation of the same teams, with other entries.
    pub(crate) fn replace_entries(&self, entries: Vec<Entry>) -> Self {
        Self { segments: vec![Arc::new(Segment::new(entries))], teams: self.teams.clone() }
    }

    /// The user's latest message with its text files, as a guard must see it.
    pub(crate) fn render_task_with_files(&self) -> String {
        let parts = self.get_user_messages().next_back().map_or(&[][..], |message| &message.parts);
        let texts = parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.clone()),
            Part::File(media) => media.render_as_text(),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    fn get_user_messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.entries().filter_map(|entry| if let Entry::User(message) = entry { Some(message) } else { None })
    }

    /// The conversation with this owner's [asides](Entry::Aside) replaced by their entries.
    #[must_use]
    pub(crate) fn expand_asides(&self, owner: &str) -> Self {
        let expand = |segment: &Arc<Segment>| {
            if !segment.has_asides
                || !segment.entries.iter().any(|entry| get_aside_entries(owner, entry).is_some())
            {
                return segment.clone();
            }
            let entries = segment
                .entries
                .iter()
                .flat_map(|entry| get_aside_entries(owner, entry).unwrap_or(std::slice::from_ref(entry)));
            Arc::new(Segment::new(entries.cloned()))
        };
        Self { segments: self.segments.iter().map(expand).collect(), teams: self.teams.clone() }
    }

    /// The text of the user's latest message.
    pub fn task(&self) -> String {
        self.get_user_messages().next_back().map(Message::text).unwrap_or_default()
    }

    /// What the last to speak said, unless that was the user: the previous stage's output, say.
    pub fn previous_output(&self) -> Option<String> {
        let text = match self.entries().next_back()? {
            Entry::Said { message, .. } => message.text(),
            Entry::Aside { text, .. } => text.clone(),
            _ => return None,
        };
        (!text.trim().is_empty()).then_some(text)
    }
}

pub(crate) fn mark_optional(part: &mut Part) {
    if let Part::Image(media) | Part::File(media) = part {
        media.is_optional = true;
    }
}

fn get_aside_entries<'a>(expected_owner: &str, entry: &'a Entry) -> Option<&'a [Entry]> {
    match entry {
        Entry::Aside { owner, entries, .. } if owner == expected_owner && !entries.is_empty() => {
            Some(entries)
        }
        _ => None,
    }
}

impl FromIterator<Entry> for Transcript {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Self::default().with(entries)
    }
}

impl From<Message> for Transcript {
    fn from(task: Message) -> Self {
        Self::from_iter([Entry::User(task)])
    }
}

impl From<String> for Transcript {
    fn from(task: String) -> Self {
        Message::user(task).into()
    }
}

impl From<&str> for Transcript {
    fn from(task: &str) -> Self {
        Message::user(task).into()
    }
}
