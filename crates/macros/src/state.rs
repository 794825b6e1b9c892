use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{
    Data, DeriveInput, Error, Expr, ExprLit, Fields, Ident, Lit, Meta, MetaNameValue, Result, Token, Type,
};

use crate::crate_path::{find_crate_path, format_path};

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let DeriveInput { ident: state, vis, generics, .. } = input;
    let fields = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Named(_)) => &data.fields,
        _ => return Err(Error::new_spanned(state, "`State` needs a struct with named fields")),
    };
    if !generics.params.is_empty() {
        return Err(Error::new_spanned(
            generics,
            "`State` cannot be derived for a generic struct; implement it by hand",
        ));
    }
    let fields: Vec<_> =
        fields.iter().filter_map(|field| Field::parse(field).transpose()).collect::<Result<_>>()?;
    let (version, removed_fields) = parse_struct_options(input)?;

    let root = find_crate_path("core");
    let update = format_ident!("{state}Update");
    let doc = format!("Changes to some fields of a `{state}`.");
    let names: Vec<_> = fields.iter().map(|field| field.name).collect();
    let types = fields.iter().map(|field| field.ty);
    let labels = fields.iter().map(Field::label);
    let reducers = fields.iter().map(Field::reduce);
    let methods = fields.iter().map(|field| field.methods(&root));
    let (serde_path, is_keep_path) = (format_path(&root, "serde"), format_path(&root, "Change::is_keep"));
    let indices = 0..fields.len();
    let stored_names: Vec<_> = names.iter().map(|name| name.unraw().to_string()).collect();
    let aliases = fields.iter().map(|Field { aliases, .. }| quote!(#(#[serde(alias = #aliases)])*));
    let renamed_fields = fields.iter().zip(&stored_names).flat_map(|(field, name)| {
        field.aliases.iter().map(move |alias| quote!((#alias, ::core::option::Option::Some(#name))))
    });
    let removed_names = (0..removed_fields.len()).map(|index| format_ident!("_removed_{index}"));
    Ok(quote! {
        #[doc = #doc]
        #[derive(::core::default::Default, #root::serde::Serialize, #root::serde::Deserialize)]
        #[serde(crate = #serde_path, default, deny_unknown_fields)]
        #[must_use]
        #vis struct #update {
            #(
                #[serde(skip_serializing_if = #is_keep_path)]
                #aliases
                #names: #root::Change<#types>,
            )*
            #(
                #[serde(rename = #removed_fields, skip_serializing)]
                #removed_names: #root::serde::de::IgnoredAny,
            )*
        }

        #[allow(dead_code, clippy::wrong_self_convention, clippy::should_implement_trait)]
        impl #update {
            #(#methods)*
        }

        impl ::core::fmt::Debug for #update {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_struct(::core::stringify!(#update)).finish_non_exhaustive()
            }
        }

        impl ::core::convert::From<#update> for #root::Command<#state> {
            #[inline]
            fn from(update: #update) -> Self {
                Self::new(update)
            }
        }

        #[allow(unused_variables)]
        impl #root::State for #state {
            type Update = #update;
            const FIELDS: &'static [(&'static str, &'static str)] = &[#(#labels),*];
            const FORMER_FIELDS: &'static [(&'static str, ::core::option::Option<&'static str>)] =
                &[#(#renamed_fields,)* #((#removed_fields, ::core::option::Option::None),)*];
            const VERSION: u32 = #version;

            #[inline]
            fn apply(&mut self, update: #update) {
                #(update.#names.apply(&mut self.#names, #reducers);)*
            }

            fn overwrites(update: &#update, visit: &mut dyn ::core::ops::FnMut(usize)) {
                #(if update.#names.overwrites() { visit(#indices); })*
            }

            fn create_snapshot(&self, is_included: &dyn ::core::ops::Fn(&str) -> bool) -> #update {
                #[allow(unused_mut)]
                let mut update = <#update as ::core::default::Default>::default();
                #(if is_included(#stored_names) {
                    update.#names = #root::Change::Set(::core::clone::Clone::clone(&self.#names));
                })*
                update
            }

            fn rebase_update(update: &mut #update, edit: #update) {
                #(update.#names.rebase(edit.#names);)*
            }
        }
    })
}

struct Field<'a> {
    name: &'a Ident,
    ty: &'a Type,
    reducer: Reducer,
    /// Its earlier names.
    aliases: Vec<String>,
}

enum Reducer {
    Set,
    Append,
    Sum,
    Custom(syn::Path),
}

impl<'a> Field<'a> {
    /// `None` for a field that updates leave alone.
    fn parse(field: &'a syn::Field) -> Result<Option<Self>> {
        let (mut choices, mut aliases) = (Vec::new(), Vec::new());
        for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("state")) {
            attribute.parse_nested_meta(|option| {
                if option.path.is_ident("alias") {
                    aliases.push(option.value()?.parse::<syn::LitStr>()?.value());
                    return Ok(());
                }
                choices.push(match option.path.get_ident().map(Ident::to_string).as_deref() {
                    Some("append") => Some(Reducer::Append),
                    Some("sum") => Some(Reducer::Sum),
                    Some("reduce") => Some(Reducer::Custom(option.value()?.parse()?)),
                    Some("fixed") => None,
                    _ => {
                        return Err(option.error(
                            "expected `append`, `sum`, `reduce = path`, `fixed` or `alias = \"name\"`",
                        ));
                    }
                });
                if choices.len() > 1 {
                    Err(option.error("a field can have only one reducer"))
                } else {
                    Ok(())
                }
            })?;
        }
        let Some((name, reducer)) = field.ident.as_ref().zip(choices.pop().unwrap_or(Some(Reducer::Set)))
        else {
            return Ok(None);
        };
        aliases.extend(read_serde_names(field)?);
        aliases.retain(|alias| name.unraw() != alias);
        aliases.dedup();
        Ok(Some(Self { name, ty: &field.ty, reducer, aliases }))
    }

    fn label(&self) -> TokenStream {
        let name = self.name.unraw().to_string();
        let reducer = match &self.reducer {
            Reducer::Set => "set".to_owned(),
            Reducer::Append => "append".to_owned(),
            Reducer::Sum => "sum".to_owned(),
            // Only the function's own name, so that moving it to another module changes no shape.
            Reducer::Custom(path) => {
                path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
            }
        };
        quote!((#name, #reducer))
    }

    fn reduce(&self) -> TokenStream {
        match &self.reducer {
            Reducer::Set => quote!(|field, value| *field = value),
            Reducer::Append => quote!(|field, value| ::core::iter::Extend::extend(field, value)),
            Reducer::Sum => quote!(|field, value| *field += value),
            Reducer::Custom(path) => quote!(|field, value| #path(field, value)),
        }
    }

    fn methods(&self, root: &TokenStream) -> TokenStream {
        let Self { name, ty, .. } = self;
        // `Into` would leave the type of a bare number or of a `collect()` open, so only these take it.
        let converts = matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "String"));
        let value = if converts { quote!(impl ::core::convert::Into<#ty>) } else { quote!(#ty) };
        let setter = |method: &Ident| {
            let doc = format!("Sets `{}`.", name.unraw());
            quote! {
                #[doc = #doc]
                #[inline]
                pub fn #method(mut self, value: #value) -> Self {
                    self.#name = #root::Change::Set(::core::convert::Into::into(value));
                    self
                }
            }
        };
        if matches!(self.reducer, Reducer::Set) {
            return setter(name);
        }
        let (setter, doc) =
            (setter(&format_ident!("set_{name}")), format!("Combines `value` into `{}`.", name.unraw()));
        quote! {
            #[doc = #doc]
            #[inline]
            pub fn #name(mut self, value: #value) -> Self {
                self.#name.then_reduce(::core::convert::Into::into(value));
                self
            }
            #setter
        }
    }
}

/// The names in the field's `#[serde(alias)]` and `#[serde(rename)]`, under which it may have been stored.
fn read_serde_names(field: &syn::Field) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("serde")) {
        for option in attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)? {
            match &option {
                Meta::Path(path) if path.is_ident("skip") || path.is_ident("skip_serializing") => {
                    return Err(Error::new_spanned(
                        path,
                        "`State` would store this field; add `#[state(fixed)]` to keep it out of the journal",
                    ));
                }
                Meta::NameValue(MetaNameValue {
                    path,
                    value: Expr::Lit(ExprLit { lit: Lit::Str(name), .. }),
                    ..
                }) if path.is_ident("alias") || path.is_ident("rename") => names.push(name.value()),
                _ => {}
            }
        }
    }
    Ok(names)
}

/// Returns the version, and the names of the removed fields.
fn parse_struct_options(input: &DeriveInput) -> Result<(u32, Vec<String>)> {
    let (mut version, mut removed_fields) = (0, Vec::new());
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("state")) {
        attribute.parse_nested_meta(|option| {
            if option.path.is_ident("version") {
                version = option.value()?.parse::<syn::LitInt>()?.base10_parse()?;
            } else if option.path.is_ident("removed") {
                removed_fields.push(option.value()?.parse::<syn::LitStr>()?.value());
            } else {
                return Err(option.error("expected `version = N` or `removed = \"name\"`"));
            }
            Ok(())
        })?;
    }
    Ok((version, removed_fields))
}
