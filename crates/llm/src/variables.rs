//! `${VAR}` expansion in settings.

/// Replaces `${VAR}` and `${VAR:-default}` with environment variables, and `$$` with `$`. An empty
/// variable counts as unset. Inserted values are not expanded again, and never appear in the error.
pub fn expand_variables(template: &str) -> Result<String, String> {
    expand_with(template, |name| std::env::var(name).ok())
}

pub(crate) fn expand_with(
    template: &str,
    mut get_variable: impl FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    const SYNTAX: &str = "write `${NAME}` or `${NAME:-default}`, or `$$` for a dollar sign";
    let (mut expanded, mut rest) = (String::new(), template);
    while let Some((literal, after_dollar)) = rest.split_once('$') {
        expanded += literal;
        let Some(placeholder) = after_dollar.strip_prefix('{') else {
            expanded.push('$');
            rest = after_dollar.strip_prefix('$').unwrap_or(after_dollar);
            continue;
        };
        let (expression, after_brace) =
            placeholder.split_once('}').ok_or_else(|| format!("`${{` is not closed; {SYNTAX}"))?;
        let (name, default) = match expression.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (expression, None),
        };
        let is_name =
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_name || expression.contains("${") {
            return Err(format!("`${{` is not followed by the name of one variable; {SYNTAX}"));
        }
        let value = get_variable(name).filter(|value| !value.is_empty());
        expanded += value.as_deref().or(default).ok_or_else(|| {
            format!("the environment variable {name} is not set; set it, or write `${{{name}:-default}}`")
        })?;
        rest = after_brace;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    fn expand(template: &str) -> Result<String, String> {
        super::expand_with(template, |name| match name {
            "HOST" => Some("a${B}$$".into()),
            "EMPTY" => Some(String::new()),
            _ => None,
        })
    }

    #[test]
    fn variables_defaults_and_dollar_signs_are_expanded_once() {
        assert_eq!(expand("x${HOST}y").unwrap(), "xa${B}$$y");
        assert_eq!(
            expand("${UNSET:-ollama/qwen3:8b} ${EMPTY:-d} ${UNSET:-}.").unwrap(),
            "ollama/qwen3:8b d ."
        );
        assert_eq!(expand("$${HOST} $filter $").unwrap(), "${HOST} $filter $");
    }

    #[test]
    fn unset_variables_and_bad_syntax_are_errors() {
        for (template, expected) in [
            ("${UNSET}", "UNSET is not set"),
            ("${EMPTY}", "EMPTY is not set"),
            ("${HOST", "not closed"),
            ("${A-b}", "name of one variable"),
            ("${A:-${B}}", "name of one variable"),
        ] {
            assert!(expand(template).unwrap_err().contains(expected), "{template}");
        }
    }
}
