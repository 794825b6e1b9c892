//! `threads`.

use std::io::{Read, Write};
use std::path::Path;

use consort_agent::Report;
use consort_agent::inspect::{list_model_calls_with_requests, list_threads};
use consort_core::store::Checkpointer;
use consort_core::{History, threads};
use consort_dispatch::{list_queued_messages, withdraw_message};

use super::transfer::move_threads;
use crate::arguments::{StoreOptions, Threads};
use crate::failure::{Exit, Failure};
use crate::output::text::{brief, harmless, print, print_json, table, tell};
use crate::output::{calls, thread};

const LARGEST_EXPORT: usize = 1_000_000_000;
const TOO_LARGE: &str = "an export can be up to 1 GB; `threads move` takes a thread of any size";

pub(super) async fn execute(command: Threads, store: &StoreOptions) -> Exit {
    match command {
        Threads::List { filter, json } => {
            let filter = filter.parse_filter()?;
            let (path, mut threads) = (store.path()?, Vec::new());
            if store.exists()? {
                threads = list_threads(&store.open().await?, &filter).await?;
            } else {
                tell(format_args!("there is no store at {} yet", path.display()));
            }
            let rows = threads.into_iter().map(thread::Row::from);
            if json { print_json(&rows.collect::<Vec<_>>())? } else { print(thread::table(rows))? }
        }
        Threads::Show { id, json } => {
            let history = History::load(&store.open_existing().await?, &id).await?;
            let report = Report::of(&history)?;
            if json { print_json(&report)? } else { print(thread::describe(&history, &report))? }
        }
        Threads::Scenario { id, json } => {
            let draft = consort_eval::ScenarioDraft::from_history(
                &History::load(&store.open_existing().await?, &id).await?,
            )?;
            draft
                .omissions
                .iter()
                .for_each(|omission| tell(format_args!("warning: the scenario lacks {omission}")));
            if json { print_json(&draft.fields)? } else { print(harmless(&draft.format_yaml()))? }
        }
        Threads::Calls { id, json } => {
            print_calls(&History::load(&store.open_existing().await?, &id).await?, json)?
        }
        Threads::Fork { id, at, to, json } => {
            let fork =
                threads::fork(&store.open_existing().await?, &id, at, &to.unwrap_or_else(threads::new_id))
                    .await?;
            if json { print_json(&Report::of(&fork)?)? } else { print(fork.thread())? }
        }
        Threads::Export { file, .. } if file == Path::new("-") => {
            return Err(Failure::usage("an export is binary; give a file's name"));
        }
        Threads::Export { id, file } => {
            let exported = threads::export(&store.open_existing().await?, &id).await?;
            if exported.len() > LARGEST_EXPORT {
                return Err(Failure::usage(TOO_LARGE));
            }
            create_private(&file, &exported)
                .map_err(|error| Failure::usage(format_args!("cannot create {}: {error}", file.display())))?;
        }
        Threads::Import { file, to } => {
            let exported = read_export(&file)?;
            print(
                threads::import(&store.open().await?, &exported, &to.unwrap_or_else(threads::new_id))
                    .await?
                    .thread(),
            )?;
        }
        Threads::Move { ids, to } => {
            return move_threads(ids, store, &StoreOptions { db: Some(to), ..*store }).await;
        }
        Threads::Rm { ids } => threads::remove(&store.open_existing().await?, &ids).await?,
        Threads::Vacuum => store.open_existing().await?.vacuum().await?,
        Threads::Queue { id, withdraw: Some(message_id), .. } => {
            withdraw_message(&store.open_existing().await?, &id, &message_id).await?
        }
        Threads::Queue { id, json, .. } => {
            let store = store.open_existing().await?;
            let messages = list_queued_messages(&store, &id).await?;
            if messages.is_empty() {
                threads::info(&store, &id).await?;
            }
            let rows = messages.iter().map(|message| [message.id.clone(), brief(&message.text)]);
            if json { print_json(&messages)? } else { print(table(["MESSAGE", "TEXT"], rows))? }
        }
        Threads::Prune { older_than, .. } => {
            let removed =
                threads::prune(&store.open_existing().await?, older_than.unwrap_or_default()).await?.len();
            tell(format_args!("removed {removed} thread{}", if removed == 1 { "" } else { "s" }));
        }
    }
    Ok(0)
}

/// JSON is printed call by call, because each request repeats the conversation before it.
fn print_calls(history: &History, is_json: bool) -> Result<(), Failure> {
    let mut model_calls =
        list_model_calls_with_requests(history, ..if is_json { usize::MAX } else { 0 })?.peekable();
    if !is_json {
        let rows = model_calls.map(|call| call.map(|call| calls::format_call_row(&call)));
        return print(calls::format_calls(rows.collect::<Result<_, _>>()?));
    }
    print("[")?;
    while let Some(call) = model_calls.next() {
        let json = serde_json::to_string(&call?).map_err(Failure::failed)?;
        print(format_args!("{}{}", harmless(&json), if model_calls.peek().is_some() { "," } else { "" }))?;
    }
    print("]")
}

pub(super) fn read_export(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut exported = Vec::new();
    let to_failure = |problem: &dyn std::fmt::Display| {
        Failure::usage(format_args!("cannot read {}: {problem}", path.display()))
    };
    let read_file = |file: std::fs::File| {
        // Reserved at once, because growing the buffer would need room for two copies.
        let metadata = file.metadata()?;
        let expected_size = if metadata.is_file() { metadata.len() } else { u64::MAX };
        exported.try_reserve_exact(expected_size.min(LARGEST_EXPORT as u64) as usize + 1)?;
        file.take(LARGEST_EXPORT as u64 + 1).read_to_end(&mut exported)
    };
    match std::fs::File::open(path).and_then(read_file) {
        Ok(byte_count) if byte_count > LARGEST_EXPORT => Err(to_failure(&TOO_LARGE)),
        Ok(_) => Ok(exported),
        Err(error) => Err(to_failure(&error)),
    }
}

/// An export holds the conversation, so it is as private as the store. It never replaces a file.
fn create_private(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    file.write_all(contents)?;
    file.persist_noclobber(path)?.sync_all()
}
