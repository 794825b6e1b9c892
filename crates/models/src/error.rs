use consort_llm::providers::InvalidSetting;

/// Why a model cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidModel {
    /// The id is not `provider/name`.
    #[error("`{0}` is not a model; write `provider/name`, such as `ollama/qwen3:8b`")]
    MalformedId(String),
    /// The id begins with this, which is not a provider.
    #[error("unknown provider `{0}`; expected one of {providers}", providers = crate::providers::list_providers().join(", "))]
    UnknownProvider(String),
    /// No request could succeed with a setting.
    #[error("{id}: {cause}")]
    Setting {
        /// The model's id.
        id: String,
        /// The setting, and the fix.
        cause: InvalidSetting,
    },
    /// A `local/` model has no weights.
    #[error("there is no directory or file {}, and `{name}` is not a hub repository's `owner/name`", path.display())]
    MissingWeights {
        /// The id without `local/`.
        name: String,
        /// Where they were looked for.
        path: std::path::PathBuf,
    },
    /// A `local/` model was named, but the feature `local` is off.
    #[error("this build has no built-in model; set `model`, or build with the feature `local`")]
    LocalFeatureDisabled,
}
