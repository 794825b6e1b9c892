//! Gets a model's original files.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::config::Config;
use crate::{Failure, News, Result, hub};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// Newer models keep their chat template here, and not in the tokenizer's configuration.
pub(crate) const TEMPLATE: &str = "chat_template.jinja";
const WEIGHTS: &str = "model.safetensors";
const WEIGHTS_INDEX: &str = "model.safetensors.index.json";

#[derive(Clone)]
pub(crate) enum Source {
    Hub(String),
    Folder(PathBuf),
}

pub(crate) struct Files {
    /// What is needed beside the weights, by name.
    pub(crate) small: Vec<(&'static str, PathBuf)>,
    pub(crate) weights: Vec<PathBuf>,
}

impl Source {
    /// The model's file, if it is a GGUF file: the path itself, a folder's only one, or `owner/name/file.gguf`.
    pub(crate) async fn gguf(&self, news: &News) -> Result<Option<PathBuf>> {
        match self {
            Self::Hub(name) => match name.splitn(3, '/').collect::<Vec<_>>()[..] {
                [owner, model, file] if file.ends_with(".gguf") && !file.contains("..") => {
                    let path = Self::Hub(format!("{owner}/{model}")).file(file, false, news).await?;
                    path.map(Some).ok_or_else(|| self.describe_missing_file(file))
                }
                _ => Ok(None),
            },
            Self::Folder(path) if path.is_file() => Ok(Some(path.clone())),
            Self::Folder(folder) if folder.join(CONFIG).exists() => Ok(None),
            Self::Folder(folder) => {
                let files =
                    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
                match &files
                    .filter(|path| path.extension().is_some_and(|ending| ending == "gguf"))
                    .collect::<Vec<_>>()[..]
                {
                    [_, _, ..] => Err(Failure::new("the folder has several GGUF files; name one")),
                    found => Ok(found.first().cloned()),
                }
            }
        }
    }

    /// A file name that differs for each model, and for a folder, changes with its contents.
    pub(crate) fn cache_key(&self) -> Result<String> {
        match self {
            Self::Hub(repository) => {
                let is_name = |part: &str| {
                    !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
                };
                match repository.split_once('/') {
                    Some((owner, name)) if is_name(owner) && is_name(name) => Ok(format!("{owner}--{name}")),
                    _ => Err(Failure::new("this is neither a folder nor a hub repository's `owner/name`")),
                }
            }
            Self::Folder(folder) => {
                let unreadable =
                    |error| Failure::new(format_args!("cannot read {}: {error}", folder.display()));
                let mut files = BTreeSet::new();
                for entry in folder.canonicalize().and_then(std::fs::read_dir).map_err(unreadable)?.flatten()
                {
                    let file = std::fs::metadata(entry.path()).ok().filter(|file| file.is_file());
                    files.extend(file.map(|file| (entry.path(), file.len(), file.modified().ok())));
                }
                let mut hasher = DefaultHasher::new();
                files.hash(&mut hasher);
                Ok(format!("folder-{:016x}", hasher.finish()))
            }
        }
    }

    /// With `afresh`, files in the hub's cache are downloaded again.
    pub(crate) async fn fetch(&self, afresh: bool, news: &News) -> Result<Files> {
        let file = async |name: &str| self.file(name, afresh, news).await;
        let required = async |name: &str| file(name).await?.ok_or_else(|| self.describe_missing_file(name));
        let config = required(CONFIG).await?;
        // Before the weights, so that gigabytes are not fetched for a model that cannot run.
        Config::read(&config)?;
        let mut small = vec![(CONFIG, config)];
        for name in [TOKENIZER, TOKENIZER_CONFIG] {
            small.push((name, required(name).await?));
        }
        if read_json::<serde_json::Value>(&small[2].1)?.get("chat_template").is_none() {
            let template = file(TEMPLATE)
                .await?
                .ok_or_else(|| Failure::new("it has no chat template; use an instruct model"))?;
            small.push((TEMPLATE, template));
        }
        let mut weights = Vec::from_iter(file(WEIGHTS).await?);
        if weights.is_empty() {
            let index = file(WEIGHTS_INDEX).await?.ok_or_else(|| self.describe_missing_file(WEIGHTS))?;
            for shard in read_json::<Index>(&index)?.weight_map.into_values().collect::<BTreeSet<_>>() {
                if Path::new(&shard).file_name() != Some(shard.as_ref()) {
                    return Err(Failure::new(format_args!(
                        "{WEIGHTS_INDEX} names `{shard}`, which is not a file beside it"
                    )));
                }
                weights.push(required(&shard).await?);
            }
        }
        Ok(Files { small, weights })
    }

    fn describe_missing_file(&self, name: &str) -> Failure {
        match self {
            Self::Hub(_) if hub::is_offline() => Failure::new(format_args!(
                "{name} is not in the hub's cache; unset HF_HUB_OFFLINE to download it"
            )),
            _ => Failure::new(format_args!("it has no {name}")),
        }
    }

    async fn file(&self, name: &str, afresh: bool, news: &News) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(folder) => Ok(Some(folder.join(name)).filter(|path| path.is_file())),
            Self::Hub(repository) => hub::get_file(repository, name, afresh, news).await,
        }
    }
}

pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    read().map_err(|failure: Failure| failure.context(path.display()))
}

#[derive(Deserialize)]
struct Index {
    weight_map: HashMap<String, String>,
}
