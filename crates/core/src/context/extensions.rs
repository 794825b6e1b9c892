use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

/// Dependencies by type. A clone shares them until it is changed.
#[derive(Clone, Default)]
pub(crate) struct Extensions(Arc<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

/// At most one value of each type.
pub(crate) type Singletons = parking_lot::Mutex<Vec<Arc<dyn Any + Send + Sync>>>;

impl Extensions {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, extension: T) {
        Arc::make_mut(&mut self.0).insert(TypeId::of::<T>(), Arc::new(extension));
    }

    /// A value that was inserted as an `Arc<T>` is found as a `T` too.
    pub(crate) fn get<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        match self.0.get(&TypeId::of::<T>()) {
            Some(extension) => extension.clone().downcast().ok(),
            None => self.0.get(&TypeId::of::<Arc<T>>())?.downcast_ref().cloned(),
        }
    }
}
