use consort_core::State;

#[derive(State, Clone, Default, serde::Serialize)]
struct Session {
    #[serde(skip)]
    api_key: String,
}

fn main() {}
