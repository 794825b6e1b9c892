//! What a step returns.

use std::borrow::Cow;

use consort_core::Payload;
use serde::{Deserialize, Serialize};

use crate::events::Kind;
use crate::step::Signature;
use crate::{Either, Event};

/// What a step can return inside its `Result`: an event, [`Stop`](crate::Stop), an [`Either`] of two
/// to branch, a pair for both, an `Option` or `()` for nothing, or a `Vec` of events to fan out.
pub trait StepOutput {
    #[doc(hidden)]
    fn describe(signature: &mut Signature);
    #[doc(hidden)]
    fn emit(self, emitted: &mut Vec<Emitted>);
}

/// As the journal holds it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Emitted {
    One { name: Cow<'static, str>, event: Payload },
    List { name: Cow<'static, str>, events: Vec<Payload> },
}

impl<E: Event> StepOutput for E {
    fn describe(signature: &mut Signature) {
        signature.emits.push((Kind::of::<E>(), false));
    }

    fn emit(self, emitted: &mut Vec<Emitted>) {
        emitted.push(Emitted::One { name: E::NAME.into(), event: Payload::new(self) });
    }
}

impl<E: Event> StepOutput for Vec<E> {
    fn describe(signature: &mut Signature) {
        signature.emits.push((Kind::of::<E>(), true));
    }

    fn emit(self, emitted: &mut Vec<Emitted>) {
        emitted.push(Emitted::List {
            name: E::NAME.into(),
            events: self.into_iter().map(Payload::new).collect(),
        });
    }
}

impl<A: StepOutput, B: StepOutput> StepOutput for Either<A, B> {
    fn describe(signature: &mut Signature) {
        <(A, B)>::describe(signature);
    }

    fn emit(self, emitted: &mut Vec<Emitted>) {
        match self {
            Self::Left(output) => output.emit(emitted),
            Self::Right(output) => output.emit(emitted),
        }
    }
}

impl<A: StepOutput, B: StepOutput> StepOutput for (A, B) {
    fn describe(signature: &mut Signature) {
        A::describe(signature);
        B::describe(signature);
    }

    fn emit(self, emitted: &mut Vec<Emitted>) {
        self.0.emit(emitted);
        self.1.emit(emitted);
    }
}

impl<O: StepOutput> StepOutput for Option<O> {
    fn describe(signature: &mut Signature) {
        O::describe(signature);
    }

    fn emit(self, emitted: &mut Vec<Emitted>) {
        self.into_iter().for_each(|output| output.emit(emitted));
    }
}

impl StepOutput for () {
    fn describe(_: &mut Signature) {}

    fn emit(self, _: &mut Vec<Emitted>) {}
}
