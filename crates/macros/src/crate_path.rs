//! Finds the path by which the user's crate reaches one of Consort's.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// The re-export of `consort-{name}` in `consort` if that is a dependency, and otherwise the crate itself.
pub(crate) fn find_crate_path(name: &str) -> TokenStream {
    if let Ok(FoundCrate::Name(facade)) = crate_name("consort") {
        let (facade, module) = (format_ident!("{facade}"), format_ident!("{name}"));
        return quote!(::#facade::#module);
    }
    let own_name = match crate_name(&format!("consort-{name}")) {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        _ => format_ident!("consort_{name}"),
    };
    quote!(::#own_name)
}

/// `root::name` as a string literal, for an attribute such as `#[serde(crate = "..")]`.
pub(crate) fn format_path(root: &TokenStream, name: &str) -> String {
    format!("{root}::{name}").replace(' ', "")
}
