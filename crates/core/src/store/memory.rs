use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use super::{
    Bytes, Checkpointer, Claim, EntryKind, Filter, ImportedThread, Inbox, InboxEntry, Lease, Notifications,
    PendingThread, StoreError, ThreadInfo,
};
use crate::Status;

/// A store that lasts as long as the process. Clones share their threads.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Threads>>);

#[derive(Debug, Default)]
struct Threads {
    by_id: HashMap<String, Thread>,
    claims: u64,
    /// Each with its thread and its sequence number.
    entries: Vec<(String, i64, InboxEntry)>,
    last_sequence: i64,
    /// Created by the first subscriber.
    notifications: Option<broadcast::Sender<Arc<str>>>,
}

#[derive(Debug)]
struct Thread {
    records: Vec<Bytes>,
    status: Status,
    updated: SystemTime,
    owner: Option<u64>,
}

struct MemoryLease {
    store: MemoryStore,
    thread: String,
    token: u64,
}

#[async_trait]
impl Checkpointer for MemoryStore {
    async fn claim(&self, id: &str, claim: Claim) -> Result<(Box<dyn Lease>, Vec<Bytes>), StoreError> {
        let mut threads = self.0.lock();
        if claim != Claim::IncludingMoved {
            threads.check_not_moved(id)?;
        }
        threads.claims += 1;
        let token = threads.claims;
        let thread = threads.by_id.entry(id.to_owned()).or_insert_with(|| Thread {
            records: Vec::new(),
            status: Status::Running,
            updated: SystemTime::now(),
            owner: None,
        });
        if thread.owner.is_some() && claim != Claim::TakeOver {
            return Err(StoreError::Busy(id.to_owned()));
        }
        thread.owner = Some(token);
        let lease = MemoryLease { store: self.clone(), thread: id.to_owned(), token };
        Ok((Box::new(lease), thread.records.clone()))
    }

    async fn read(&self, id: &str, range: Range<usize>) -> Result<Vec<Bytes>, StoreError> {
        let threads = self.0.lock();
        let records = threads.by_id.get(id).map_or(&[][..], |thread| &thread.records);
        Ok(records.iter().take(range.end).skip(range.start).cloned().collect())
    }

    async fn list(&self, Filter { id, status, limit }: Filter<'_>) -> Result<Vec<ThreadInfo>, StoreError> {
        let line = |(id, thread): (&String, &Thread)| {
            (!thread.records.is_empty() && status.is_none_or(|status| status == thread.status))
                .then(|| ThreadInfo::new(id.clone(), thread.status, thread.updated, thread.owner.is_some()))
        };
        let threads = &self.0.lock().by_id;
        let mut list = match id {
            Some(id) => Vec::from_iter(threads.get_key_value(id).and_then(line)),
            None => threads.iter().filter_map(line).collect(),
        };
        list.sort_by_key(|thread| Reverse(thread.updated));
        list.truncate(limit);
        Ok(list)
    }

    fn get_inbox(&self) -> Option<&dyn Inbox> {
        Some(self)
    }

    async fn compact(&self) -> Result<(), StoreError> {
        self.0.lock().by_id.retain(|_, thread| thread.owner.is_some() || !thread.records.is_empty());
        Ok(())
    }
}

impl Threads {
    fn check_not_moved(&self, thread: &str) -> Result<(), StoreError> {
        let is_moved =
            self.entries.iter().any(|(id, _, entry)| id == thread && entry.kind == EntryKind::Moved);
        if is_moved { Err(StoreError::Moved(thread.to_owned())) } else { Ok(()) }
    }

    fn find_entry_index(&self, thread: &str, entry: &InboxEntry) -> Option<usize> {
        self.entries.iter().position(|(id, _, stored)| {
            id == thread && (stored.kind, &stored.key) == (entry.kind, &entry.key)
        })
    }

    fn add_entry(&mut self, thread: &str, entry: &InboxEntry) {
        if self.find_entry_index(thread, entry).is_none() {
            self.last_sequence += 1;
            self.entries.push((
                thread.to_owned(),
                self.last_sequence,
                InboxEntry { attempt_count: 0, ..entry.clone() },
            ));
        }
    }
}

#[async_trait]
impl Inbox for MemoryStore {
    async fn insert_entry(&self, thread: &str, entry: &InboxEntry) -> Result<(), StoreError> {
        let mut threads = self.0.lock();
        if entry.kind != EntryKind::Moved {
            threads.check_not_moved(thread)?;
        }
        threads.add_entry(thread, entry);
        Ok(())
    }

    async fn list_entries(&self, thread: &str) -> Result<Vec<InboxEntry>, StoreError> {
        Ok(self
            .0
            .lock()
            .entries
            .iter()
            .filter(|(id, ..)| id == thread)
            .map(|(.., entry)| entry.clone())
            .collect())
    }

    async fn count_attempt(&self, thread: &str, entry: &InboxEntry) -> Result<Option<u32>, StoreError> {
        let mut threads = self.0.lock();
        Ok(threads.find_entry_index(thread, entry).map(|index| {
            threads.entries[index].2.attempt_count += 1;
            threads.entries[index].2.attempt_count
        }))
    }

    async fn delete_entry(
        &self,
        thread: &str,
        entry: &InboxEntry,
        max_attempt_count: u32,
    ) -> Result<bool, StoreError> {
        let mut threads = self.0.lock();
        let index = threads
            .find_entry_index(thread, entry)
            .filter(|index| threads.entries[*index].2.attempt_count <= max_attempt_count);
        Ok(index.map(|index| threads.entries.remove(index)).is_some())
    }

    async fn list_pending_threads(&self) -> Result<Vec<PendingThread>, StoreError> {
        let Threads { by_id, entries, .. } = &*self.0.lock();
        let mut pending = Vec::new();
        for (id, thread) in by_id {
            if thread.status == Status::Running && thread.owner.is_none() && !thread.records.is_empty() {
                let version = thread.updated.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
                pending.push(PendingThread { id: id.clone(), version });
            }
        }
        for (id, sequence, entry) in entries {
            let thread = by_id.get(id);
            let is_waiting =
                thread.is_some_and(|thread| thread.status == Status::Waiting && !thread.records.is_empty());
            let is_due = match entry.kind {
                EntryKind::Cancel => true,
                EntryKind::Moved => false,
                EntryKind::Message if is_waiting => false,
                _ => entry.is_due() && thread.is_none_or(|thread| thread.owner.is_none()),
            };
            pending.extend(is_due.then(|| PendingThread { id: id.clone(), version: *sequence }));
        }
        Ok(pending)
    }

    async fn publish(&self, payload: &str) -> Result<(), StoreError> {
        // It fails only if there is no subscriber.
        let _ = self.0.lock().notifications.as_ref().map(|sender| sender.send(payload.into()));
        Ok(())
    }

    async fn subscribe(&self) -> Result<Notifications, StoreError> {
        Ok(self.0.lock().notifications.get_or_insert_with(|| broadcast::Sender::new(1024)).subscribe())
    }
}

impl MemoryLease {
    fn change(&self, change: impl FnOnce(&mut Thread)) -> Result<(), StoreError> {
        let mut threads = self.store.0.lock();
        let leased = threads.by_id.get_mut(&self.thread).filter(|thread| thread.owner == Some(self.token));
        leased.map(change).ok_or_else(|| StoreError::Stale(self.thread.clone()))
    }
}

#[async_trait]
impl Lease for MemoryLease {
    async fn append(&mut self, records: Vec<Bytes>, status: Option<Status>) -> Result<(), StoreError> {
        self.change(|thread| {
            thread.records.extend(records);
            if let Some(status) = status {
                (thread.status, thread.updated) = (status, SystemTime::now());
            }
        })
    }

    async fn import(
        &mut self,
        ImportedThread { records, status, updated, entries }: ImportedThread,
    ) -> Result<(), StoreError> {
        self.change(|thread| {
            (thread.records, thread.status, thread.updated) =
                (records, status.unwrap_or(Status::Running), updated)
        })?;
        let mut threads = self.store.0.lock();
        threads.entries.retain(|(id, _, entry)| *id != self.thread || entry.kind != EntryKind::Moved);
        entries.iter().for_each(|entry| threads.add_entry(&self.thread, entry));
        Ok(())
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        Ok(())
    }

    async fn remove(self: Box<Self>) -> Result<(), StoreError> {
        self.change(|thread| (thread.records, thread.status) = (Vec::new(), Status::Running))
    }
}

impl Drop for MemoryLease {
    fn drop(&mut self) {
        // A stale lease has nothing to free.
        let _ = self.change(|thread| thread.owner = None);
    }
}
