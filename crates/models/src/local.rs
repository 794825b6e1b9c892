//! Models that run in the process.

use std::path::Path;
use std::sync::Arc;

use consort_llm::{ChatModel, ModelError, Observer, Sampling};

use crate::InvalidModel;

/// Keeps one copy of each set of weights, however many models use it. Clones share the weights.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LocalModels {
    #[cfg(feature = "local")]
    by_path:
        Arc<parking_lot::Mutex<std::collections::HashMap<std::path::PathBuf, consort_local::LocalModel>>>,
}

/// The id of the built-in model.
pub fn get_built_in_model_id() -> Result<String, InvalidModel> {
    #[cfg(feature = "local")]
    return Ok(format!("local/{}", consort_local::DEFAULT_MODEL));
    #[cfg(not(feature = "local"))]
    Err(InvalidModel::LocalFeatureDisabled)
}

#[cfg(feature = "local")]
impl LocalModels {
    /// Downloads and loads the weights of every model that has been built, which otherwise happens on first use.
    pub async fn load_all(&self, observer: &dyn Observer) -> Result<(), ModelError> {
        let models: Vec<_> = self.by_path.lock().values().cloned().collect();
        for model in models {
            model.load(observer).await?;
        }
        Ok(())
    }

    pub(crate) fn create_model(
        &self,
        base_directory: &Path,
        name: &str,
        sampling: Sampling,
    ) -> Result<Arc<dyn ChatModel>, InvalidModel> {
        use consort_local::LocalModel;

        let path = base_directory.join(name);
        // `owner/name`, or `owner/name/file.gguf`.
        let is_repository = (name.split('/').count() == 2) != name.ends_with(".gguf")
            && name.contains('/')
            && !name.starts_with(['.', '/', '~']);
        let (key, model) = match (path.exists(), is_repository) {
            (true, _) => (path.clone(), LocalModel::path(path)),
            (false, true) => (name.into(), LocalModel::hub(name)),
            (false, false) => return Err(InvalidModel::MissingWeights { name: name.to_owned(), path }),
        };
        Ok(Arc::new(self.by_path.lock().entry(key).or_insert(model).clone().sampling(sampling)))
    }
}

#[cfg(not(feature = "local"))]
impl LocalModels {
    /// Does nothing, because no model can be built without the feature `local`.
    pub async fn load_all(&self, _: &dyn Observer) -> Result<(), ModelError> {
        Ok(())
    }

    pub(crate) fn create_model(
        &self,
        _: &Path,
        _: &str,
        _: Sampling,
    ) -> Result<Arc<dyn ChatModel>, InvalidModel> {
        Err(InvalidModel::LocalFeatureDisabled)
    }
}
