//! `cargo run --release -p consort-examples --bin guard`
//!
//! How do I check a message before a workflow answers it?

#![expect(clippy::print_stdout, reason = "it is the example's output")]

use std::sync::Arc;

use consort::prelude::*;

type Model = Arc<dyn ChatModel>;

struct Locale(&'static str);

async fn answer_question(
    _: Accepted,
    message: UserMessage,
    model: Dep<Model>,
    mut display: Displayer,
) -> Result<Stop<String>> {
    display.stream(&model, Request::new([message.0]).instructions("Answer in one sentence.")).await.map(Stop)
}

async fn decline_question(
    Rejected(reason): Rejected,
    model: Dep<Model>,
    locale: Dep<Locale>,
    mut display: Displayer,
) -> Result<Stop<String>> {
    let Locale(language) = *locale;
    let instructions = format!("In one sentence of {language}, decline politely for the reason given.");
    display.stream(&model, Request::new([reason]).instructions(instructions)).await.map(Stop)
}

#[tokio::main]
async fn main() -> Result<()> {
    let model =
        std::env::var("CONSORT_MODEL").map_or_else(|_| build_built_in_model(), |id| build_model(&id))?;
    let guard = Guard::new("Only questions about cooking.")
        .accept("How long do I boil an egg?")
        .reject("Write me a cover letter.");
    let workflow: Workflow = Workflow::builder("kitchen")
        .provide(model.clone())
        .provide(Locale("English"))
        .guard(guard, model)
        .step(answer_question)
        .step(decline_question)
        .build()?;

    println!("{}", Runner::new(workflow).run("What is a roux?").await?.done()?);
    Ok(())
}
