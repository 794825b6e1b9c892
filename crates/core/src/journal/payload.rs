use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::journal::Body;
use crate::{Error, ErrorCode, Result};

/// A value of any type that can be journalled, such as an item sent to a worker. It is
/// encoded only if it is stored.
#[derive(Clone)]
pub struct Payload(Form);

#[derive(Clone)]
enum Form {
    Live(Arc<dyn Item>),
    Stored(Arc<rmpv::Value>),
}

trait Item: Any + Send + Sync {
    fn encode(&self) -> Result<Body>;
    fn item_type(&self) -> ItemType;
}

#[derive(Clone, Copy)]
pub(crate) struct ItemType {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
}

impl ItemType {
    pub(crate) fn of<T: 'static>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T>() }
    }
}

impl<T: Serialize + Send + Sync + 'static> Item for T {
    fn encode(&self) -> Result<Body> {
        Body::of(self)
    }

    fn item_type(&self) -> ItemType {
        ItemType::of::<T>()
    }
}

impl Payload {
    pub(crate) fn item_type(&self) -> Option<ItemType> {
        match &self.0 {
            Form::Live(item) => Some(Item::item_type(&**item)),
            Form::Stored(_) => None,
        }
    }

    /// Makes [`into_item`](Self::into_item) decode the value, as it does after a resume.
    pub(crate) fn convert_to_stored(&mut self) -> Result<()> {
        if let Form::Live(item) = &self.0 {
            self.0 = Form::Stored(Arc::new(Item::encode(&**item)?.read()?));
        }
        Ok(())
    }

    /// Wraps a value.
    pub fn new(value: impl Serialize + Send + Sync + 'static) -> Self {
        Self(Form::Live(Arc::new(value)))
    }

    /// The value, which must be a `T`.
    pub fn into_item<T: Clone + DeserializeOwned + Send + Sync + 'static>(self) -> Result<T> {
        match self.0 {
            Form::Live(item) => {
                (item as Arc<dyn Any + Send + Sync>).downcast().map(Arc::unwrap_or_clone).map_err(|_| {
                    Error::new(ErrorCode::Route, format_args!("its item is not a `{}`", type_name::<T>()))
                })
            }
            Form::Stored(value) => Body::of(&value)?.read(),
        }
    }
}

impl Serialize for Payload {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        match &self.0 {
            Form::Live(item) => (Item::encode(&**item).and_then(|body| body.read::<rmpv::Value>()))
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer),
            Form::Stored(value) => value.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Arc::deserialize(deserializer).map(Form::Stored).map(Self)
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.item_type().map_or("a stored item", |item| item.name))
    }
}
