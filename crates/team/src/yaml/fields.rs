use super::item::{Item, describe_unknown, find_nearest};

/// A map with fixed keys. When it is dropped, it reports the keys that nobody asked for, and the
/// required ones that are missing. So ask for every key before giving up on any.
pub(crate) struct Fields<'a> {
    map: Item<'a>,
    entries: Vec<(&'a str, Item<'a>, Item<'a>)>,
    known: Vec<&'static str>,
    missing: Vec<&'static str>,
    mistyped: Vec<(&'static str, Item<'a>)>,
}

impl<'a> Item<'a> {
    /// A map whose keys are fixed.
    pub(crate) fn fields(self) -> Option<Fields<'a>> {
        self.read_entries().map(|entries| Fields::new(self, entries))
    }
}

impl<'a> Fields<'a> {
    pub(super) fn new(map: Item<'a>, entries: Vec<(Item<'a>, Item<'a>)>) -> Self {
        let entries = entries.into_iter().filter_map(|(key, value)| Some((key.text()?, key, value)));
        // `x-` keys are the user's own, for notes and YAML anchors.
        let entries = entries.filter(|(name, ..)| !name.starts_with("x-")).collect();
        Self { map, entries, known: Vec::new(), missing: Vec::new(), mistyped: Vec::new() }
    }

    /// The map itself.
    pub(crate) fn item(&self) -> Item<'a> {
        self.map
    }

    /// A key with no value counts as left out, and so does one that is not [declared](super::Section).
    pub(crate) fn get(&mut self, key: &'static str) -> Option<Item<'a>> {
        let types = self.map.declared.list_key_types(key);
        let first_type = *types.first()?;
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        let (.., value) = self.entries.iter().find(|(name, _, value)| *name == key && !value.is_null())?;
        let matching_type = types.into_iter().find(|declared| value.has_type(declared));
        if matching_type.is_none() {
            self.mistyped.push((key, *value));
        }
        Some(Item { declared: matching_type.unwrap_or(first_type), ..*value })
    }

    pub(crate) fn require(&mut self, key: &'static str) -> Option<Item<'a>> {
        let value = self.get(key);
        self.missing.extend(value.is_none().then_some(key));
        value
    }

    /// Removes a key that nobody has asked for, so that the caller can say why it does not belong.
    pub(crate) fn take_unasked(&mut self, key: &str) -> Option<Item<'a>> {
        let index = self.entries.iter().position(|(name, ..)| *name == key && !self.known.contains(name))?;
        Some(self.entries.remove(index).1)
    }

    pub(crate) fn has_unknown(&self) -> bool {
        self.entries.iter().any(|(name, ..)| !self.known.contains(name))
    }

    /// Reports no unknown keys, for when it is not known which are valid.
    pub(crate) fn skip_unknown_key_check(&mut self) {
        self.entries.clear();
    }
}

impl Drop for Fields<'_> {
    fn drop(&mut self) {
        for (name, key, value) in self.entries.iter().filter(|(name, ..)| !self.known.contains(name)) {
            let hint = match () {
                () if name.contains('\u{a0}') => " (it has a no-break space in it; use plain ones)",
                () if name.parse::<u64>().is_ok() && value.is_null() => {
                    " (write a number with a point, not a comma)"
                }
                () if name.contains(' ') && value.is_null() => {
                    " (put quotes around text that has a comma in it)"
                }
                () => "",
            };
            key.fail::<()>(describe_unknown("key", name, &self.known) + hint);
            // A misspelt key is one error, not two.
            self.missing.retain(|missing| find_nearest(name, &self.known) != Some((missing, true)));
        }
        for key in &self.missing {
            self.map.fail::<()>(format_args!("`{key}` is missing"));
        }
        // Whoever read the value has usually reported it, in more detail.
        if let Some((key, value)) = self.mistyped.first().filter(|_| self.map.get_problem_count() == 0) {
            value.fail::<()>(format_args!("`{key}` does not take this kind of value"));
        }
    }
}
