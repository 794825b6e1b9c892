//! What an [`Inbox`] must do. `writer` and `reader` are two connections to one store.

#![expect(clippy::unwrap_used, reason = "a failed check is a panic, as in any test")]

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::Status;
use crate::store::{ALL, Checkpointer, Claim, EntryKind, ImportedThread, Inbox, InboxEntry, StoreError};
use crate::threads;

pub(super) async fn check_inbox(writer: &dyn Checkpointer, reader: &dyn Checkpointer) {
    let inboxes = [writer, reader].map(|store| store.get_inbox().unwrap());
    check_entries(inboxes).await;
    check_pending_threads(writer, inboxes).await;
    check_moved_thread(writer, reader, inboxes).await;
    check_notifications(inboxes).await;
}

fn create_message(key: &str) -> InboxEntry {
    InboxEntry::new(EntryKind::Message, key, format!("body of {key}"))
}

async fn check_entries([writer, reader]: [&dyn Inbox; 2]) {
    let mut answer = InboxEntry::new(EntryKind::Answer, "b", vec![0; 300_000]);
    answer.wake_time = Some(UNIX_EPOCH + Duration::from_millis(1_800_000_000_123));
    let entries = [create_message("b"), create_message("a"), answer];
    for (inbox, entry) in [writer, reader, writer].into_iter().zip(&entries) {
        inbox.insert_entry("inbox", entry).await.unwrap();
    }
    reader.insert_entry("inbox", &InboxEntry::new(EntryKind::Message, "b", "another body")).await.unwrap();
    assert!(
        reader.list_entries("inbox").await.unwrap() == entries,
        "entries keep their order, and a key is stored once"
    );
    assert_eq!(reader.list_entries("other\0").await.unwrap(), []);

    assert_eq!(writer.count_attempt("inbox", &entries[0]).await.unwrap(), Some(1));
    assert!(
        !reader.delete_entry("inbox", &entries[0], 0).await.unwrap(),
        "an attempted entry cannot be withdrawn"
    );
    assert!(reader.delete_entry("inbox", &entries[1], 0).await.unwrap());
    assert_eq!(
        writer.count_attempt("inbox", &entries[1]).await.unwrap(),
        None,
        "a withdrawn entry cannot be attempted"
    );
    assert!(reader.delete_entry("inbox", &entries[0], u32::MAX).await.unwrap());
    assert!(reader.list_entries("inbox").await.unwrap() == entries[2..]);
}

async fn check_pending_threads(store: &dyn Checkpointer, [writer, reader]: [&dyn Inbox; 2]) {
    let create_wake = |wake_time| {
        Some(InboxEntry { wake_time: Some(wake_time), ..InboxEntry::new(EntryKind::Wake, "q", "") })
    };
    let create_entry = |kind| Some(InboxEntry::new(kind, "k", ""));
    let cases = [
        (Some(Status::Running), false, None, true),
        (Some(Status::Running), true, create_entry(EntryKind::Message), false),
        (Some(Status::Running), true, create_entry(EntryKind::Cancel), true),
        (Some(Status::Done), false, None, false),
        (Some(Status::Done), false, create_entry(EntryKind::Message), true),
        (Some(Status::Done), false, create_entry(EntryKind::Moved), false),
        (None, false, create_entry(EntryKind::Message), true),
        (Some(Status::Waiting), false, create_entry(EntryKind::Message), false),
        (Some(Status::Waiting), false, create_entry(EntryKind::Answer), true),
        (Some(Status::Waiting), false, create_wake(UNIX_EPOCH), true),
        (Some(Status::Waiting), false, create_wake(SystemTime::now() + Duration::from_secs(3600)), false),
    ];
    for (index, (status, is_owned, entry, is_expected)) in cases.into_iter().enumerate() {
        let thread = format!("pending-{index}");
        let (mut lease, _) = store.claim(&thread, Claim::IfFree).await.unwrap();
        if status.is_some() {
            lease.append(vec!["a".into()], status).await.unwrap();
        }
        if let Some(entry) = &entry {
            writer.insert_entry(&thread, entry).await.unwrap();
        }
        if !is_owned {
            lease.release().await.unwrap();
        }
        let is_pending =
            reader.list_pending_threads().await.unwrap().iter().any(|pending| pending.id == thread);
        assert_eq!(is_pending, is_expected, "{status:?}, is_owned: {is_owned}, {entry:?}");
    }
}

async fn check_moved_thread(
    store: &dyn Checkpointer,
    other_store: &dyn Checkpointer,
    [writer, reader]: [&dyn Inbox; 2],
) {
    let moved_error = Some(StoreError::Moved("moved".into()));
    for _ in 0..2 {
        writer.insert_entry("moved", &InboxEntry::new(EntryKind::Moved, "", "")).await.unwrap();
    }
    assert_eq!(reader.insert_entry("moved", &create_message("a")).await.err(), moved_error);
    assert_eq!(other_store.claim("moved", Claim::IfFree).await.err(), moved_error);

    let (mut lease, _) = store.claim("moved", Claim::IncludingMoved).await.unwrap();
    let (updated, entries) =
        (UNIX_EPOCH + Duration::from_secs(1_700_000_000), vec![create_message("b"), create_message("a")]);
    lease
        .import(ImportedThread {
            records: vec!["a".into()],
            status: Some(Status::Waiting),
            updated,
            entries: entries.clone(),
        })
        .await
        .unwrap();
    lease.release().await.unwrap();
    let info = threads::info(other_store, "moved").await.unwrap();
    assert_eq!(
        (info.status, info.updated, reader.list_entries("moved").await.unwrap()),
        (Status::Waiting, updated, entries)
    );
    assert_eq!(other_store.read("moved", ALL).await.unwrap(), ["a"]);
}

async fn check_notifications([writer, reader]: [&dyn Inbox; 2]) {
    let mut notifications = reader.subscribe().await.unwrap();
    let payloads = ["first".to_owned(), "é".repeat(20_000), "first".to_owned()];
    for payload in &payloads {
        writer.publish(payload).await.unwrap();
    }
    for payload in payloads {
        let received =
            tokio::time::timeout(Duration::from_secs(10), notifications.recv()).await.unwrap().unwrap();
        assert!(*received == payload, "notifications arrive whole and in order");
    }
}
