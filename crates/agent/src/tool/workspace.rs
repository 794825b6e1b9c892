use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

/// An [extension](crate::Context::extension) that keeps one conversation's tools apart from the
/// others', as each trial of an evaluation is.
#[derive(Clone, Debug)]
pub struct Workspace {
    folder: PathBuf,
    resources: Arc<Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>>,
}

impl Workspace {
    /// The environment variable in which programs get the folder.
    pub const VARIABLE: &str = "CONSORT_TRIAL_DIR";

    /// A workspace in this folder, whose path should be absolute.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), resources: Arc::default() }
    }

    /// Where its tools keep their files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its own copy of something that tools would otherwise share, such as a connection. That
    /// lasts as long as the workspace.
    pub fn resource<T: Default + Send + Sync + 'static>(&self, key: &str) -> Arc<T> {
        let mut resources = self.resources.lock();
        let resource = resources.entry(key.to_owned()).or_insert_with(|| Arc::new(T::default()));
        resource.clone().downcast().unwrap_or_default()
    }
}
