//! Plain async functions as steps.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use consort_core::{Context, Payload, Result, Work};

use crate::events::Kind;
use crate::outputs::Emitted;
use crate::{StepInput, StepOutput};

/// An async function whose parameters are each a [`StepInput`], and which returns a `Result` of a [`StepOutput`].
#[diagnostic::on_unimplemented(
    message = "this function cannot be a workflow step",
    label = "not a step",
    note = "a step is an `async fn` of up to 8 parameters that returns `consort_workflow::Result<_>`",
    note = "it takes events (`E`, `Option<E>`, `Either<A, B>`, `Vec<E>`, `[E; N]`, `Collected<E>`) and `Dep<T>`, `RunValues`, `ThreadValues`, `Displayer`, `Conversation` or `Context`",
    note = "it returns an event or `Stop<T>`, or an `Either`, `Option`, pair or `Vec` of them",
    note = "an event needs `#[derive(Event, Clone, Serialize, Deserialize)]`"
)]
pub trait Step<Parameters>: Send + Sync + 'static {
    #[doc(hidden)]
    fn signature() -> Signature;
    #[doc(hidden)]
    fn call(&self, supply: Supply<'_>) -> Result<Work<Vec<Emitted>>>;
}

/// What a step takes and returns.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Signature {
    /// One for each parameter that is made of events.
    pub(crate) needs: Vec<Need>,
    pub(crate) dependencies: Vec<(TypeId, &'static str)>,
    /// With whether it is returned in a list.
    pub(crate) emits: Vec<(Kind, bool)>,
}

#[derive(Debug)]
pub(crate) struct Need {
    pub(crate) kinds: Vec<Kind>,
    pub(crate) how: How,
}

impl Need {
    pub(crate) fn accepts(&self, event: &str) -> bool {
        self.kinds.iter().any(|kind| kind.name == event)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum How {
    Latest,
    Optional,
    Join(Join),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Join {
    All,
    Count(usize),
    Until,
}

/// What fills one [`Need`].
#[derive(Debug)]
pub(crate) enum Filled {
    Nothing,
    One(&'static str, Payload),
    Many(Vec<Payload>),
}

pub(crate) type Dependencies = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

/// All that one execution's parameters are made from.
#[derive(Debug)]
#[doc(hidden)]
pub struct Supply<'a> {
    pub(crate) events: std::vec::IntoIter<Filled>,
    pub(crate) dependencies: &'a Dependencies,
    /// Tells this run of the workflow from others in the same run of a team.
    pub(crate) place: &'a str,
    pub(crate) cx: Context,
}

macro_rules! step_of {
    ($($parameter:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, Fut, Output, $($parameter),*> Step<($($parameter,)*)> for F
        where
            F: Fn($($parameter),*) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<Output>> + Send + 'static,
            Output: StepOutput,
            $($parameter: StepInput,)*
        {
            fn signature() -> Signature {
                let mut signature = Signature::default();
                $($parameter::describe(&mut signature);)*
                Output::describe(&mut signature);
                signature
            }

            fn call(&self, mut supply: Supply<'_>) -> Result<Work<Vec<Emitted>>> {
                let work = self($($parameter::take(&mut supply)?),*);
                Ok(Box::pin(async {
                    let mut emitted = Vec::with_capacity(1);
                    work.await.map(|output| output.emit(&mut emitted)).map(|()| emitted)
                }))
            }
        }
    };
}

step_of!(A);
step_of!(A B);
step_of!(A B C);
step_of!(A B C D);
step_of!(A B C D E);
step_of!(A B C D E G);
step_of!(A B C D E G H);
step_of!(A B C D E G H I);
