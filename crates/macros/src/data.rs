use proc_macro2::TokenStream;
use quote::quote;
use syn::DeriveInput;

use crate::crate_path::{find_crate_path, format_path};

pub(crate) fn expand(item: DeriveInput) -> TokenStream {
    let root = find_crate_path("agent");
    let (serde_path, schemars_path) = (format_path(&root, "serde"), format_path(&root, "schemars"));
    quote! {
        #[derive(Clone, Debug, #root::serde::Serialize, #root::serde::Deserialize, #root::schemars::JsonSchema)]
        #[serde(crate = #serde_path)]
        #[schemars(crate = #schemars_path)]
        #item
    }
}
