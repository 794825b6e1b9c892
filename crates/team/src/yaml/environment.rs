use super::Item;

const MIN_KEY_LENGTH: usize = 24;

/// The message does not quote the value, in case that is the secret itself.
pub(crate) fn read_variable_name(item: Item<'_>) -> Option<&str> {
    let name = item.text()?;
    let is_name =
        !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    // Many keys have only letters, digits and `_`, but few names are long and of mixed case.
    let is_key = name.len() >= MIN_KEY_LENGTH
        && name.contains(|letter: char| letter.is_ascii_lowercase())
        && name.contains(|letter: char| letter.is_ascii_uppercase() || letter.is_ascii_digit())
        && std::env::var_os(name).is_none();
    if is_name && !is_key {
        Some(name)
    } else {
        item.fail("expected the name of an environment variable, such as `MY_KEY`, and not its value")
    }
}
