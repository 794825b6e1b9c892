use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, FnArg, ItemFn, Lit, Meta, Pat, Result, Type};

use crate::crate_path::{find_crate_path, format_path};

pub(crate) fn expand(options: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    let mut settings = settings(options)?;
    let root = find_crate_path("agent");
    let (serde_path, schemars_path) = (format_path(&root, "serde"), format_path(&root, "schemars"));
    let description = doc_text(&function.attrs);
    if description.is_empty() {
        return Err(Error::new_spanned(
            &function.sig.ident,
            "a tool needs a doc comment: the model reads it",
        ));
    }

    let syn::ReturnType::Type(_, return_type) = function.sig.output.clone() else {
        return Err(Error::new_spanned(
            &function.sig,
            "a tool returns a `Result`, such as `Result<String>`: the model reads it",
        ));
    };
    if let Some(parameter) = function.sig.generics.params.first() {
        return Err(Error::new_spanned(parameter, "a tool cannot be generic: its arguments need one schema"));
    }

    let (mut fields, mut values, mut dependencies) = (Vec::new(), Vec::new(), Vec::new());
    for parameter in &mut function.sig.inputs {
        let FnArg::Typed(parameter) = parameter else {
            return Err(Error::new_spanned(parameter, "a tool cannot take `self`; implement `Tool` instead"));
        };
        let (attributes, ty) = (std::mem::take(&mut parameter.attrs), &parameter.ty);
        match (&*parameter.pat, &**ty) {
            (_, Type::Path(ty)) if ty.path.segments.last().is_some_and(|last| last.ident == "Context") => {
                values.push(quote!(__context));
            }
            (_, Type::Path(path)) if path.path.segments.last().is_some_and(|last| last.ident == "Dep") => {
                let variable = format_ident!("__dependency_{}", dependencies.len());
                dependencies.push(quote!(let #variable = <#ty>::from_context(&__context)?;));
                settings.push(quote!(.check_dependency(|cx| <#ty>::from_context(cx).map(drop))));
                values.push(quote!(#variable));
            }
            (_, Type::Reference(_)) => {
                return Err(Error::new_spanned(ty, "a tool's arguments are owned: use `String`, not `&str`"));
            }
            (Pat::Ident(pattern), _) => {
                let name = &pattern.ident;
                fields.push(quote!(#(#attributes)* #name: #ty));
                values.push(quote!(__arguments.#name));
            }
            (pattern, _) => return Err(Error::new_spanned(pattern, "a tool's argument needs a plain name")),
        }
    }

    let attributes = std::mem::take(&mut function.attrs);
    let visibility = std::mem::replace(&mut function.vis, syn::Visibility::Inherited);
    let name = &function.sig.ident;
    let tool_name = name.unraw().to_string();
    let call = match function.sig.asyncness {
        Some(_) => quote!(#name(#(#values),*).await),
        None => quote!(#root::run_blocking(move || #name(#(#values),*)).await),
    };
    let conversion = quote_spanned!(return_type.span()=> #root::ToolReturn::into_tool_result(#call));
    Ok(quote! {
        #(#attributes)*
        #visibility fn #name() -> #root::FnTool {
            #[derive(#root::serde::Deserialize, #root::schemars::JsonSchema)]
            #[serde(crate = #serde_path, deny_unknown_fields)]
            #[schemars(crate = #schemars_path)]
            struct __Arguments { #(#fields),* }

            #function

            #root::FnTool::new(#tool_name, #description, |__arguments: __Arguments, __context| async move {
                #(#dependencies)*
                #conversion
            })
            #(#settings)*
        }
    })
}

fn settings(options: TokenStream) -> Result<Vec<TokenStream>> {
    let mut settings = Vec::new();
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("timeout") {
            let literal: syn::LitStr = option.value()?.parse()?;
            let timeout =
                humantime::parse_duration(&literal.value()).ok().filter(|timeout| !timeout.is_zero());
            let timeout =
                timeout.ok_or_else(|| Error::new(literal.span(), "expected a duration, such as \"2m\""))?;
            let (seconds, nanoseconds) = (timeout.as_secs(), timeout.subsec_nanos());
            settings.push(quote!(.timeout(::std::time::Duration::new(#seconds, #nanoseconds))));
            return Ok(());
        }
        if !option.path.is_ident("approval") && !option.path.is_ident("idempotent") {
            return Err(option.error("expected `approval`, `idempotent` or `timeout = \"2m\"`"));
        }
        let method = &option.path;
        settings.push(quote!(.#method()));
        Ok(())
    });
    parser.parse2(options).map(|()| settings)
}

fn doc_text(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        },
        _ => None,
    });
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}
