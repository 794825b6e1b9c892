//! Values that any part of a run can share.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Context;
use crate::journal::{Body, Head, Record, Slot};
use crate::stored_names::path::{GET_PREFIX, SET_PREFIX};
use crate::{Lifetime, Result};

impl Context {
    /// A shared value. What was read is recorded, so a resumed run reads the same.
    pub fn get<T: Serialize + DeserializeOwned>(
        &mut self,
        lifetime: Lifetime,
        key: &str,
    ) -> Result<Option<T>> {
        let current =
            self.run().values.lock().0.get(&(lifetime, key.to_owned())).map(Body::read).transpose()?;
        // A list of none or one, because the value may itself be null.
        Ok(self.remember(&format!("{GET_PREFIX}{key}"), || Vec::from_iter(current))?.pop())
    }

    /// Sets a shared value. It is stored with the next commit.
    pub fn set<T: Serialize + DeserializeOwned>(
        &mut self,
        lifetime: Lifetime,
        key: &str,
        value: T,
    ) -> Result<()> {
        self.write(lifetime, key, |_| Ok(value)).map(drop)
    }

    /// Changes a shared value atomically, and once however often this code runs. Returns the new value.
    pub fn update<T: Serialize + DeserializeOwned>(
        &mut self,
        lifetime: Lifetime,
        key: &str,
        change: impl FnOnce(Option<T>) -> T,
    ) -> Result<T> {
        self.write(lifetime, key, |old| old.map(Body::read).transpose().map(change))
    }

    fn write<T: Serialize + DeserializeOwned>(
        &mut self,
        lifetime: Lifetime,
        key: &str,
        change: impl FnOnce(Option<&Body>) -> Result<T>,
    ) -> Result<T> {
        self.scope.check_can_proceed()?;
        let (path, _) = self.allocate_path(&format!("{SET_PREFIX}{key}"));
        if let Some(Slot::Kept(value)) = self.run().get_slot(&path) {
            return value.read();
        }
        // Held until the record is queued, so the journal has the writes in the order that they took effect.
        let mut values = self.run().values.lock();
        let entry = (lifetime, key.to_owned());
        let value = change(values.0.get(&entry))?;
        let (body, value) = Body::encode_and_decode(&value)?;
        let head = Head::Set { path, lifetime, key: key.to_owned() };
        self.scope.frame.record(|| Ok(Record::new(head, body.clone())))?;
        values.0.insert(entry, body);
        Ok(value)
    }
}
