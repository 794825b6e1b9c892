//! Typed state, and the updates that change it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The state of a graph: the fold of the updates that its nodes return.
///
/// Only updates are stored, never the state. [`derive(State)`](macro@crate::State) writes this
/// trait, and an update type with one [`Change`] and one builder method for each field.
#[diagnostic::on_unimplemented(note = "add `#[derive(State, Clone, Default)]` to `{Self}`")]
pub trait State: Clone + Default + Send + Sync + 'static {
    /// Changes to some of the fields. The default changes nothing.
    type Update: Default + Serialize + DeserializeOwned + Send + Sync + 'static;

    /// Each field's name, and its reducer's.
    const FIELDS: &'static [(&'static str, &'static str)];

    /// Earlier names of fields, each with its present name, or with `None` if it was removed.
    const FORMER_FIELDS: &'static [(&'static str, Option<&'static str>)] = &[];

    /// Raise it when a field changes its meaning, so that unfinished runs refuse to resume.
    const VERSION: u32 = 0;

    /// An update that changes nothing yet.
    fn update() -> Self::Update {
        Self::Update::default()
    }

    /// Folds an update in. It must depend on nothing but its arguments.
    fn apply(&mut self, update: Self::Update);

    /// Calls `visit` with the index in [`FIELDS`](Self::FIELDS) of each field that the update overwrites.
    fn overwrites(update: &Self::Update, visit: &mut dyn FnMut(usize));

    /// An update that sets each field whose name `is_included` accepts to its value in `self`. With the
    /// default, a thread does not store its initial state, so `Default` must always give the same one.
    fn create_snapshot(&self, _is_included: &dyn Fn(&str) -> bool) -> Self::Update {
        Self::update()
    }

    /// Changes `update`, which a node returned before `edit` was applied, so that applying it does not undo `edit`.
    fn rebase_update(_update: &mut Self::Update, _edit: Self::Update) {}
}

/// What an update does to one field. Operations are explicit, so that clearing an `Option` is not
/// mistaken for leaving it alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change<T> {
    /// Leaves it.
    #[default]
    Keep,
    /// Overwrites it.
    Set(T),
    /// Combines it with this value, by the field's reducer.
    Reduce(T),
    /// Does each of these in order.
    Each(Vec<Change<T>>),
}

impl<T> Change<T> {
    /// Adds a reduction after whatever this already does.
    pub fn then_reduce(&mut self, value: T) {
        match self {
            Self::Keep => *self = Self::Reduce(value),
            Self::Each(changes) => changes.push(Self::Reduce(value)),
            _ => *self = Self::Each(vec![std::mem::take(self), Self::Reduce(value)]),
        }
    }

    /// Makes the change.
    #[inline]
    pub fn apply(self, field: &mut T, reduce: fn(&mut T, T)) {
        match self {
            Self::Keep => {}
            Self::Set(value) => *field = value,
            Self::Reduce(value) => reduce(field, value),
            Self::Each(changes) => changes.into_iter().for_each(|change| change.apply(field, reduce)),
        }
    }

    /// See [`State::rebase_update`].
    pub fn rebase(&mut self, edit: Self) {
        if edit.overwrites() {
            *self = Self::Keep;
        } else if self.overwrites() && !edit.is_keep() {
            *self = Self::Each(vec![std::mem::take(self), edit]);
        }
    }

    /// Whether it does nothing.
    pub fn is_keep(&self) -> bool {
        matches!(self, Self::Keep)
    }

    /// Whether it discards the field's value.
    pub fn overwrites(&self) -> bool {
        match self {
            Self::Set(_) => true,
            Self::Each(changes) => changes.iter().any(Self::overwrites),
            Self::Keep | Self::Reduce(_) => false,
        }
    }
}
