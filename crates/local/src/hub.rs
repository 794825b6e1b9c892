//! Gets files from the Hugging Face Hub, or from its cache.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use consort_llm::ErrorKind;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use tokio::sync::Notify;

use crate::{DEFAULT_MODEL, Failure, Item, News, Result};

/// Pinned, so that a push to the repository cannot change what a release of Consort runs.
const DEFAULT_MODEL_REVISION: &str = "31b70e2e869a7173562077fd711b654946d38674";
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns the cached file if there is one, unless `force_download`. `None` if the repository has
/// no such file, or if it is not cached and `HF_HUB_OFFLINE` is set.
pub(crate) async fn get_file(
    repository_id: &str,
    name: &str,
    force_download: bool,
    news: &News,
) -> Result<Option<PathBuf>> {
    let (owner, model) = hf_hub::split_id(repository_id);
    let repository = HFClient::new()?.model(owner, model);
    let revision = if repository_id == DEFAULT_MODEL { DEFAULT_MODEL_REVISION } else { "main" };
    let build_request = || repository.download_file().filename(name).revision(revision);
    if !force_download || is_offline() {
        match build_request().local_files_only(true).send().await {
            Ok(path) => return Ok(Some(path)),
            Err(error) if is_offline() || matches!(error, HFError::EntryNotFound { .. }) => return Ok(None),
            Err(_) => {}
        }
    }

    let activity = Arc::new(Notify::new());
    let progress = DownloadProgress {
        stage: format!("downloading {name}"),
        news: news.clone(),
        activity: activity.clone(),
    };
    let idle_timeout = get_idle_timeout();
    let wait_for_silence =
        async { while tokio::time::timeout(idle_timeout, activity.notified()).await.is_ok() {} };
    let cause = tokio::select! {
        result = build_request().force_download(force_download).progress(progress).send() => match result {
            Ok(path) => return Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) => return Ok(None),
            Err(error @ (HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. })) => {
                return Err(Failure::new(format_args!(
                    "the hub does not offer it ({error}); check its name, and set HF_TOKEN if it is gated"
                )));
            }
            Err(error) => error.to_string(),
        },
        () = wait_for_silence => format!("the hub sent nothing for {idle_timeout:?}, which HF_HUB_DOWNLOAD_TIMEOUT sets"),
    };
    let message = format!(
        "cannot download {name} ({cause}); check the network and the free disk space, or choose another model"
    );
    Err(Failure(ErrorKind::Transient, message))
}

pub(crate) fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

fn get_idle_timeout() -> Duration {
    let seconds = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|value| value.parse::<u32>().ok());
    seconds
        .filter(|seconds| *seconds > 0)
        .map_or(DEFAULT_IDLE_TIMEOUT, |seconds| Duration::from_secs(seconds.into()))
}

struct DownloadProgress {
    stage: String,
    news: News,
    activity: Arc<Notify>,
}

impl ProgressHandler for DownloadProgress {
    fn on_progress(&self, event: &ProgressEvent) {
        self.activity.notify_one();
        let progress = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.first().map(|file| (file.bytes_completed, file.total_bytes))
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => Some((*bytes_completed, *total_bytes)),
            _ => None,
        };
        if let Some((done, total)) = progress {
            // If the caller has gone, the download is being dropped too.
            let _ = self.news.send(Item::Loading(self.stage.clone(), done, total));
        }
    }
}
