//! From a call's arguments to an HTTP request.

use reqwest::Request;
use reqwest::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use crate::encoding::{append_pairs, encode_value, format_scalar};
use crate::operation::{BODY_ARGUMENT, BodyFormat, Location, Operation, Style};

impl Operation {
    /// The error is for the model.
    pub(crate) fn build_request(&self, base_url: &Url, arguments: &Value) -> Result<Request, String> {
        let mut request = Request::new(self.method.clone(), self.build_url(base_url, arguments)?);
        for parameter in self.parameters.iter().filter(|parameter| parameter.location == Location::Header) {
            let text = match &arguments[&parameter.argument_name] {
                Value::Array(items) => items.iter().map(format_scalar).collect::<Vec<_>>().join(","),
                value => format_scalar(value),
            };
            let header = HeaderName::try_from(&parameter.name).ok().zip(HeaderValue::try_from(text).ok());
            let (name, value) = header.ok_or_else(|| {
                format!("`{}` is sent as a header, so it cannot have a line break", parameter.argument_name)
            })?;
            request.headers_mut().insert(name, value);
        }
        if let Some(((media_type, format), body)) =
            self.body_format.as_ref().zip(arguments.get(BODY_ARGUMENT))
        {
            request
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::try_from(media_type).map_err(|error| error.to_string())?);
            *request.body_mut() = Some(encode_body(format, body)?.into());
        } else if !self.method.is_safe() {
            // Some servers refuse such a request without a `Content-Length`.
            request.headers_mut().insert(reqwest::header::CONTENT_LENGTH, 0.into());
        }
        Ok(request)
    }

    fn build_url(&self, base_url: &Url, arguments: &Value) -> Result<Url, String> {
        // Generators add a fragment or a query to tell operations on one path apart.
        let template = self.path.split('#').next().unwrap_or_default();
        let (template, fixed_query) = template.split_once('?').unwrap_or((template, ""));
        let mut path = base_url.path().trim_end_matches('/').to_owned();
        for segment_template in template.split('/').skip(1) {
            path = format!("{path}/{}", self.fill_segment(segment_template, arguments)?);
        }
        let mut pairs: Vec<_> = [base_url.query().unwrap_or_default(), fixed_query]
            .into_iter()
            .filter(|query| !query.is_empty())
            .map(String::from)
            .collect();
        for parameter in self.parameters.iter().filter(|parameter| parameter.location == Location::Query) {
            let mut added_pairs = Vec::new();
            append_pairs(
                &parameter.name,
                &arguments[&parameter.argument_name],
                parameter.style,
                &mut added_pairs,
            );
            // The fields of an exploded object are names of their own.
            let get_name = |pair: &String| pair.split('=').next().map(String::from);
            let is_fixed = |name: &String| base_url.query_pairs().any(|(fixed_name, _)| fixed_name == *name);
            pairs.extend(
                added_pairs.into_iter().filter(|pair| !get_name(pair).as_ref().is_some_and(is_fixed)),
            );
        }
        let mut url = base_url.clone();
        url.set_path(&path);
        url.set_query(Some(&*pairs.join("&")).filter(|query| !query.is_empty()));
        Ok(url)
    }

    fn fill_segment(&self, template: &str, arguments: &Value) -> Result<String, String> {
        let mut segment = template.to_owned();
        for parameter in self.parameters.iter().filter(|parameter| parameter.location == Location::Path) {
            let (placeholder, value) =
                (format!("{{{}}}", parameter.name), &arguments[&parameter.argument_name]);
            if !template.contains(&placeholder) {
                continue;
            }
            let text = encode_value(value, parameter.style);
            // Some servers decode a path before they resolve its dot segments.
            let has_dot_segment =
                text.split("%2F").flat_map(|part| part.split("%5C")).any(|part| [".", ".."].contains(&part));
            if value.is_null() || text.is_empty() || has_dot_segment {
                return Err(format!(
                    "`{}` is part of the path, so it cannot be empty, or have `.` or `..` as a segment",
                    parameter.argument_name
                ));
            }
            segment = segment.replace(&placeholder, &text);
        }
        Ok(segment)
    }
}

fn encode_body(format: &BodyFormat, body: &Value) -> Result<String, String> {
    match format {
        BodyFormat::Json => Ok(body.to_string()),
        BodyFormat::Text => Ok(format_scalar(body)),
        BodyFormat::Form(deep_fields) => {
            let mut pairs = Vec::new();
            for (name, value) in
                body.as_object().ok_or("`body` is sent as a form, so it must be an object")?
            {
                let style = match value {
                    _ if deep_fields.contains(name) => Style::DeepObject,
                    Value::Object(_) => Style::Json,
                    _ => Style::Exploded,
                };
                append_pairs(name, value, style, &mut pairs);
            }
            Ok(pairs.join("&"))
        }
    }
}
