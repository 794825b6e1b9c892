#![doc = include_str!("../README.md")]

mod crate_path;
mod data;
mod state;
mod tool;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Implements `State` for a struct with named fields, and writes its update type, `<Name>Update`.
///
/// The update has a method for each field. For a plain field it sets the value. For a field with a
/// reducer it combines the value in, and `set_<field>` overwrites it.
///
/// | Attribute | Meaning |
/// |---|---|
/// | `#[state(append)]` | Extends the collection: a `Vec` grows, and a map takes the new entries. |
/// | `#[state(sum)]` | Adds with `+=`. |
/// | `#[state(reduce = path)]` | Calls `path(&mut field, value)`. |
/// | `#[state(fixed)]` | No update can change it, so it need not be serialisable. For a nested graph's input. |
/// | `#[state(alias = "old")]` | Reads what threads stored under the field's earlier name. So does `#[serde(alias)]`. |
/// | `#[state(removed = "old")]`, on the struct | Ignores what threads stored in a field that is gone. |
/// | `#[state(version = 2)]`, on the struct | Sets `State::VERSION`. |
#[proc_macro_derive(State, attributes(state))]
pub fn derive_state(input: TokenStream) -> TokenStream {
    state::expand(&parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Turns a function into one that takes nothing and returns a `FnTool`.
///
/// The doc comment describes the tool, and each parameter is an argument, described by its own doc
/// comment. A parameter of type `Context` or `Dep<T>` is not an argument: it gets the call's context, or
/// the `T` that the runner was provided. The function may be async, and returns a `Result` of anything
/// serialisable, with any error that `?` accepts, `anyhow::Error` included.
///
/// `#[tool(approval)]` asks a person before each call. `#[tool(idempotent)]` says that it is safe
/// to repeat a call that was cut short.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, function: TokenStream) -> TokenStream {
    tool::expand(options.into(), parse_macro_input!(function))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Makes a type an event of workflows, known by the type's name. It must be `Clone` and serialisable.
#[proc_macro_derive(Event)]
pub fn derive_event(input: TokenStream) -> TokenStream {
    let syn::DeriveInput { ident, generics, .. } = parse_macro_input!(input);
    let (name, (parameters, arguments, bounds)) = (ident.to_string(), generics.split_for_impl());
    let root = crate_path::find_crate_path("workflow");
    quote::quote!(impl #parameters #root::Event for #ident #arguments #bounds { const NAME: &'static str = #name; }).into()
}

/// Derives `Clone`, `Debug`, `Serialize`, `Deserialize` and `JsonSchema`, with no dependency on serde or schemars.
///
/// Use it for an agent's output, a tool's argument or result, a state's field, or an event.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as syn::parse::Nothing);
    data::expand(parse_macro_input!(item)).into()
}
