//! The parameters of a step that are made of events.

use consort_core::{Error, Payload, Result};

use crate::events::Kind;
use crate::step::{Filled, How, Join, Need, Signature, Supply};
use crate::{Either, Event};

/// A type that a step can take.
///
/// | Type | The step fires |
/// |---|---|
/// | `E`, `Either<A, B>` | On each such event, once its other events are present, with the latest of each. |
/// | `Option<E>` | Regardless. It gets the latest, if there has been one. |
/// | `Vec<E>` | Once for each fan-out, with all that it produced, in branch order. |
/// | `[E; N]` | For each `N` of them. |
/// | [`Collected<E>`] | When its precondition holds. |
pub trait StepInput: Sized {
    #[doc(hidden)]
    fn describe(signature: &mut Signature);
    #[doc(hidden)]
    fn take(supply: &mut Supply<'_>) -> Result<Self>;
}

/// An event, or an [`Either`] of several.
pub trait OneEvent: Sized {
    #[doc(hidden)]
    fn kinds() -> Vec<Kind>;
    #[doc(hidden)]
    fn is(name: &str) -> bool;
    #[doc(hidden)]
    fn unwrap(name: &str, event: Payload) -> Result<Self>;
}

/// The events that have come, in branch order, once the step's [precondition](crate::WorkflowBuilder::until) holds.
#[derive(Clone, Debug)]
pub struct Collected<E>(pub Vec<E>);

impl<E: Event> OneEvent for E {
    fn kinds() -> Vec<Kind> {
        vec![Kind::of::<E>()]
    }

    fn is(name: &str) -> bool {
        name == E::NAME
    }

    fn unwrap(_: &str, event: Payload) -> Result<Self> {
        event.into_item()
    }
}

impl<A: OneEvent, B: OneEvent> OneEvent for Either<A, B> {
    fn kinds() -> Vec<Kind> {
        [A::kinds(), B::kinds()].concat()
    }

    fn is(name: &str) -> bool {
        A::is(name) || B::is(name)
    }

    fn unwrap(name: &str, event: Payload) -> Result<Self> {
        if A::is(name) {
            A::unwrap(name, event).map(Self::Left)
        } else {
            B::unwrap(name, event).map(Self::Right)
        }
    }
}

impl<E: OneEvent> StepInput for E {
    fn describe(signature: &mut Signature) {
        need::<E>(signature, How::Latest);
    }

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        one(supply)?.ok_or_else(unfilled)
    }
}

impl<E: OneEvent> StepInput for Option<E> {
    fn describe(signature: &mut Signature) {
        need::<E>(signature, How::Optional);
    }

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        one(supply)
    }
}

impl<E: Event> StepInput for Vec<E> {
    fn describe(signature: &mut Signature) {
        need::<E>(signature, How::Join(Join::All));
    }

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        let Some(Filled::Many(events)) = supply.events.next() else { return Err(unfilled()) };
        events.into_iter().map(Payload::into_item).collect()
    }
}

impl<E: Event, const N: usize> StepInput for [E; N] {
    fn describe(signature: &mut Signature) {
        need::<E>(signature, How::Join(Join::Count(N)));
    }

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        Vec::take(supply)?.try_into().map_err(|_| unfilled())
    }
}

impl<E: Event> StepInput for Collected<E> {
    fn describe(signature: &mut Signature) {
        need::<E>(signature, How::Join(Join::Until));
    }

    fn take(supply: &mut Supply<'_>) -> Result<Self> {
        Vec::take(supply).map(Self)
    }
}

fn need<E: OneEvent>(signature: &mut Signature, how: How) {
    signature.needs.push(Need { kinds: E::kinds(), how });
}

fn one<E: OneEvent>(supply: &mut Supply<'_>) -> Result<Option<E>> {
    if let Some(Filled::One(name, event)) = supply.events.next() {
        E::unwrap(name, event).map(Some)
    } else {
        Ok(None)
    }
}

fn unfilled() -> Error {
    Error::msg("a step was started without the events that it takes")
}
