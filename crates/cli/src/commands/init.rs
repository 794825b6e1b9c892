//! `init`.

use std::fs;
use std::io::Write;
use std::path::Path;

use crate::failure::{Exit, Failure};
use crate::output::text::print;

const STARTER: [(&str, &str); 2] = [
    ("team.yaml", include_str!("starter/team.yaml")),
    ("team.eval.yaml", include_str!("starter/team.eval.yaml")),
];

pub(super) fn init(folder: &Path) -> Exit {
    let files = STARTER.map(|(name, text)| (folder.join(name), text));
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Failure::usage(format_args!(
            "{} is already there, so nothing was written; name another folder",
            taken.display()
        )));
    }
    for (path, text) in &files {
        fs::create_dir_all(folder)
            .and_then(|()| fs::File::create_new(path)?.write_all(text.as_bytes()))
            .map_err(|error| Failure::usage(format_args!("cannot create {}: {error}", path.display())))?;
    }
    print(format_args!(
        "Wrote {} and {}. In their folder, try:\n\n  consort run team.yaml \"I was charged twice for order A1\"\n  consort eval team.eval.yaml --out results",
        files[0].0.display(),
        files[1].0.display()
    ))
    .map(|()| 0)
}
