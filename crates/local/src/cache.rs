//! Keeps each quantised model in a folder of its own. The folder gets its name only when it is
//! whole, so a conversion that is cut short leaves nothing that could be mistaken for a model.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::convert::{self, Precision};
use crate::engine::Engine;
use crate::source::{Files, Source};
use crate::{Failure, Item, News, Result, blocking};

pub(crate) const QUANTISED: &str = "weights.gguf";
/// Raise it when the conversion changes, so that older results are not used.
const LAYOUT: u32 = 1;

/// Loads the model, first fetching and converting it if the cache has no good copy.
pub(crate) async fn load(
    source: &Source,
    precision: Precision,
    cache: Option<&Path>,
    news: &News,
) -> Result<Engine> {
    if let Some(path) = source.gguf(news).await? {
        let news = news.clone();
        return blocking(move || Engine::load_gguf(&path, &news)).await;
    }
    let models = cache.map(Path::to_owned).map_or_else(default_folder, Ok)?;
    let name = format!("{}-{precision:?}-v{LAYOUT}", source.cache_key()?).to_lowercase();
    let (folder, partial) = (models.join(&name), models.join(format!("{name}.partial")));
    let open = async || {
        let (folder, news) = (folder.clone(), news.clone());
        blocking(move || Engine::load(&folder, &news)).await
    };
    if let Ok(engine) = open().await {
        return Ok(engine);
    }

    let unwritable = |failure: Failure| {
        failure.context(format_args!("cannot write to {}, which CONSORT_CACHE can move", models.display()))
    };
    let lock = lock(&models, &name, news).await.map_err(unwritable)?;
    // Another process may have made it while this one waited.
    if let Ok(engine) = open().await {
        return Ok(engine);
    }
    let mut files = source.fetch(false, news).await?;
    if matches!(source, Source::Hub(_))
        && files.weights.iter().any(|file| convert::read_header(file).is_err())
    {
        files = source.fetch(true, news).await?;
    }
    let (whole, news) = (folder.clone(), news.clone());
    blocking(move || {
        // Moved here, because this thread may outlive a dropped call for a moment.
        let _lock = lock;
        build(&files, precision, &partial, &whole, &news)
    })
    .await?;
    open().await
}

fn default_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("CONSORT_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("consort")));
    Ok(folder
        .ok_or_else(|| Failure::new("there is no home folder to cache it in; set CONSORT_CACHE"))?
        .join("models"))
}

async fn lock(models: &Path, name: &str, news: &News) -> Result<File> {
    fs::create_dir_all(models)?;
    let file = File::create(models.join(format!("{name}.lock")))?;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                news.send(Item::Loading("waiting for another process to prepare it".into(), 0, 0))?
            }
            locked => return Ok(locked.map(|()| file)?),
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn build(files: &Files, precision: Precision, partial: &Path, whole: &Path, news: &News) -> Result<()> {
    let weights = convert::quantise(&files.weights, precision, news)?;
    let write = || {
        for stale in [partial, whole].into_iter().filter(|folder| folder.exists()) {
            fs::remove_dir_all(stale)?;
        }
        fs::create_dir(partial)?;
        for (name, path) in &files.small {
            let mut copy = File::create(partial.join(name))?;
            std::io::copy(&mut File::open(path)?, &mut copy)?;
            copy.sync_all()?;
        }
        convert::write(&weights, &partial.join(QUANTISED))?;
        Ok(fs::rename(partial, whole)?)
    };
    write().map_err(|failure: Failure| failure.context(format_args!("cannot write {}", whole.display())))
}
