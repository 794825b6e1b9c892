//! `cargo run --release -p consort-examples --bin real_estate`
//!
//! How do I hand over inside a graph? Either a conditional edge reads the supervisor's choice from the
//! state or, with the argument `command`, the supervisor returns the next node with its update.

#![expect(clippy::print_stdout, reason = "it is the example's output")]

use std::sync::Arc;

use consort::prelude::*;

const SPECIALISTS: [(&str, &str); 2] = [
    ("history", "Report on sales. 38 Oxley Road sold for S$3.1m in 2019 and for S$3.6m in 2024."),
    ("profile", "Describe properties. 38 Oxley Road is a freehold house with five bedrooms."),
];

#[derive(State, Clone, Default)]
struct Enquiry {
    #[state(append)]
    messages: Vec<String>,
    property: String,
    next_node: String,
}

#[data]
struct Decision {
    specialist: Specialist,
    property: String,
}

#[data]
enum Specialist {
    History,
    Profile,
    Nobody,
}

async fn choose_specialist(
    supervisor: AgentHandle,
    enquiry: Arc<Enquiry>,
    mut cx: Context,
) -> Result<(&'static str, EnquiryUpdate)> {
    let question = "Name the property. Choose History for its sales, Profile for its features, or Nobody for other subjects.";
    let decision: Decision =
        supervisor.decide(enquiry.messages.concat(), question, Schema::of::<Decision>(), &mut cx).await?;
    let update = Enquiry::update().property(decision.property);
    Ok(match decision.specialist {
        Specialist::History => ("history", update),
        Specialist::Profile => ("profile", update),
        Specialist::Nobody => (END, update.messages(vec!["I can help with properties in Singapore.".into()])),
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let model =
        std::env::var("CONSORT_MODEL").map_or_else(|_| build_built_in_model(), |id| build_model(&id))?;
    let mut graph = Graph::builder().start_at("supervisor");
    for (name, instructions) in SPECIALISTS {
        let specialist = LlmAgent::new(name, model.clone()).instructions(instructions).build()?;
        graph = graph.edge(name, END).node(name, move |enquiry: Arc<Enquiry>, mut cx| {
            let reply = specialist
                .call(format!("{}\nProperty: {}", enquiry.messages.concat(), enquiry.property), &mut cx);
            async { Ok(Enquiry::update().messages(vec![reply.await?.text])) }
        });
    }

    let (supervisor, targets) = (LlmAgent::new("supervisor", model).build()?, ["history", "profile", END]);
    let choose = move |enquiry, cx| choose_specialist(supervisor.clone(), enquiry, cx);
    graph = if std::env::args().any(|argument| argument == "command") {
        graph.routes("supervisor", targets).node("supervisor", move |enquiry, cx| {
            let choice = choose(enquiry, cx);
            async { choice.await.map(|(node, update)| Command::goto(node).update(update)) }
        })
    } else {
        graph
            .branch(
                "supervisor",
                |enquiry| enquiry.next_node.clone(),
                targets.map(|node| (node.to_owned(), node)),
            )
            .node("supervisor", move |enquiry, cx| {
                let choice = choose(enquiry, cx);
                async { choice.await.map(|(node, update)| update.next_node(node)) }
            })
    };

    let enquiry = Enquiry::update().messages(vec!["What did 38 Oxley Road last sell for?".into()]);
    println!("{}", Runner::new(graph.build()?).run(enquiry).await?.done()?.messages.join("\n"));
    Ok(())
}
