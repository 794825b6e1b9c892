//! Declares what a file may hold. Each [`Item`](super::Item) carries its declared type, so the parser can read nothing else.

pub(crate) enum Type {
    Any,
    /// Any scalar, as it was written.
    Text,
    /// The name of an environment variable.
    Variable,
    Keyword(&'static [&'static str]),
    Boolean,
    /// From 0.
    Integer,
    /// From 1.
    Count,
    /// From 0 to this.
    Number(f64),
    Positive,
    Duration,
    /// A map of free JSON.
    Object,
    List(&'static Type),
    /// A map whose keys are the user's own names.
    Map(&'static Type),
    Fields(&'static Section),
    AnyOf(&'static [Type]),
}

/// A map with fixed keys.
pub(crate) struct Section {
    pub(crate) name: &'static str,
    /// Has further keys.
    pub(crate) base: Option<&'static Section>,
    pub(crate) keys: &'static [Key],
}

pub(crate) struct Key {
    pub(super) name: &'static str,
    pub(super) value_type: Type,
    pub(super) description: &'static str,
    pub(super) is_required: bool,
}

pub(crate) const TEXTS: Type = Type::List(&Type::Text);
pub(crate) const TEXT_OR_TEXTS: Type = Type::AnyOf(&[Type::Text, TEXTS]);

impl Key {
    pub(crate) const fn optional(name: &'static str, value_type: Type, description: &'static str) -> Self {
        Self { name, value_type, description, is_required: false }
    }

    pub(crate) const fn required(name: &'static str, value_type: Type, description: &'static str) -> Self {
        Self { name, value_type, description, is_required: true }
    }
}

impl Section {
    pub(super) fn list_keys(&'static self) -> impl Iterator<Item = &'static Key> {
        std::iter::successors(Some(self), |section| section.base).flat_map(|section| section.keys)
    }
}

impl Type {
    /// The first result of `select` on its alternatives, at any depth.
    pub(super) fn find_in_variants<T>(
        &'static self,
        select: &impl Fn(&'static Self) -> Option<T>,
    ) -> Option<T> {
        match self {
            Self::AnyOf(variants) => variants.iter().find_map(|variant| variant.find_in_variants(select)),
            _ => select(self),
        }
    }

    pub(super) fn get_item_type(&'static self) -> &'static Self {
        self.find_in_variants(&|variant| if let Self::List(item) = variant { Some(*item) } else { None })
            .unwrap_or(&Self::Any)
    }

    pub(super) fn get_value_type(&'static self) -> &'static Self {
        self.find_in_variants(&|variant| if let Self::Map(value) = variant { Some(*value) } else { None })
            .unwrap_or(&Self::Any)
    }

    /// The type of `name` in each of its sections that has that key.
    pub(super) fn list_key_types(&'static self, name: &str) -> Vec<&'static Self> {
        match self {
            Self::AnyOf(variants) => {
                variants.iter().flat_map(|variant| variant.list_key_types(name)).collect()
            }
            Self::Fields(section) => {
                section.list_keys().filter(|key| key.name == name).map(|key| &key.value_type).collect()
            }
            _ => Vec::new(),
        }
    }
}
