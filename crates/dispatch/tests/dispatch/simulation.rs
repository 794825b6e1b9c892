//! Three dispatchers on a failing store, which are killed and lose their leases while clients send, retry and withdraw.
//! `cargo xtask crash --cluster` sets `CONSORT_SCHEDULES` to 10,000.

use consort_core::store::{Claim, Inbox};
use fastrand::Rng;
use parking_lot::Mutex;

use crate::faulty_store::FaultyStore;
use crate::support::*;

const THREADS: [&str; 2] = ["t0", "t1"];
const CLIENT_COUNT: usize = 4;
const MESSAGES_PER_CLIENT: usize = 4;
const FAILURE_RATE: f64 = 0.05;

struct Cluster {
    store: MemoryStore,
    nodes: Mutex<Vec<(Dispatcher, FaultyStore)>>,
    /// The task of each payment.
    payments: Arc<Mutex<Vec<String>>>,
}

struct SentMessage {
    thread: &'static str,
    text: String,
    must_run: bool,
    send_time: tokio::time::Instant,
    response_time: tokio::time::Instant,
}

impl Cluster {
    async fn start_node(&self, seed: u64) -> (Dispatcher, FaultyStore) {
        let payments = self.payments.clone();
        let agent = from_fn("clerk", move |input: consort_agent::Input, mut cx| {
            let payments = payments.clone();
            async move {
                let pay = async || {
                    payments.lock().push(input.task());
                    sleep_ms(40).await;
                    Ok(())
                };
                cx.action("pay", &(), pay).await.map(|_| "Done.")
            }
        });
        let (faulty_store, mut options) = (FaultyStore::new(&self.store, seed, 0.0), Options::default());
        options.max_queued = 3;
        let dispatcher = start_dispatcher(faulty_store.clone(), agent, options).await.unwrap();
        faulty_store.set_failure_rate(FAILURE_RATE);
        (dispatcher, faulty_store)
    }

    fn choose_dispatcher(&self, random: &mut Rng) -> Dispatcher {
        self.nodes.lock()[random.usize(..3)].0.clone()
    }

    async fn inject_faults(&self, mut random: Rng) {
        for _ in 0..random.usize(1..4) {
            sleep_ms(random.u64(..500)).await;
            if random.bool() {
                // The lease expires, while its owner goes on.
                drop(self.store.claim(THREADS[random.usize(..2)], Claim::TakeOver).await);
            } else {
                let node = self.start_node(random.u64(..)).await;
                let (killed, _) = std::mem::replace(&mut self.nodes.lock()[random.usize(..3)], node);
                killed.shut_down(Duration::ZERO).await;
            }
        }
    }

    async fn send_message(&self, text: String, random: &mut Rng) -> SentMessage {
        let (thread, send_time, mut may_be_stored) =
            (THREADS[random.usize(..2)], tokio::time::Instant::now(), false);
        let message = Message::new("team", &*text).with_thread(thread).with_key(&text);
        let ticket = loop {
            match self.choose_dispatcher(random).submit(message.clone()).await {
                // As if the response had been lost.
                Ok(_) if random.u8(..5) == 0 => may_be_stored = true,
                Ok(ticket) => break Some(ticket),
                Err(error) if error.is_transient() => may_be_stored = true,
                Err(DispatchError::QueueFull(_) | DispatchError::ShuttingDown) if may_be_stored => {
                    sleep_ms(100).await
                }
                Err(DispatchError::QueueFull(_) | DispatchError::ShuttingDown) => break None,
                Err(error) => unreachable!("{error}"),
            }
        };
        let (response_time, mut must_run) = (tokio::time::Instant::now(), ticket.is_some());
        if let Some(ticket) = ticket.filter(|_| random.u8(..6) == 0) {
            must_run = withdraw_message(&self.store, thread, ticket.get_message_id()).await.is_err();
        }
        SentMessage { thread, text, must_run, send_time, response_time }
    }
}

/// Returns the numbers of messages that had to run, and that had not to.
async fn run_schedule(seed: u64) -> (usize, usize) {
    let mut random = Rng::with_seed(seed);
    let cluster = Arc::new(Cluster {
        store: MemoryStore::default(),
        nodes: Mutex::default(),
        payments: Arc::default(),
    });
    for _ in 0..3 {
        let node = cluster.start_node(random.u64(..)).await;
        cluster.nodes.lock().push(node);
    }
    let mut clients = tokio::task::JoinSet::new();
    for client in 0..CLIENT_COUNT {
        let (cluster, mut random) = (cluster.clone(), random.fork());
        clients.spawn(async move {
            let mut sent = Vec::new();
            for index in 0..MESSAGES_PER_CLIENT {
                sleep_ms(random.u64(..200)).await;
                sent.push(cluster.send_message(format!("{client}.{index}"), &mut random).await);
            }
            sent
        });
    }
    cluster.inject_faults(random.fork()).await;
    let sent: Vec<_> = clients.join_all().await.into_iter().flatten().collect();
    sleep_ms(2000).await;
    cluster.nodes.lock().iter().for_each(|(_, store)| store.set_failure_rate(0.0));
    sleep_ms(5000).await;

    for thread in THREADS {
        let runs = list_runs(&cluster.store, thread).await;
        assert!(runs.iter().all(|(_, status)| *status == Status::Done), "seed {seed}: {runs:?}");
        assert_eq!(cluster.store.list_entries(thread).await.unwrap(), [], "seed {seed}");
        let messages: Vec<_> = sent.iter().filter(|message| message.thread == thread).collect();
        let find_position = |message: &SentMessage| runs.iter().position(|(task, _)| *task == message.text);
        for message in &messages {
            let run_count = runs.iter().filter(|(task, _)| *task == message.text).count();
            let payment_count = cluster.payments.lock().iter().filter(|task| **task == message.text).count();
            assert!(
                run_count == usize::from(message.must_run) && payment_count <= run_count,
                "seed {seed}: {} in {runs:?}",
                message.text
            );
            for earlier in messages
                .iter()
                .filter(|earlier| message.must_run && earlier.response_time < message.send_time)
            {
                assert!(
                    find_position(earlier) < find_position(message),
                    "seed {seed}: {} overtook {}",
                    message.text,
                    earlier.text
                );
            }
        }
    }
    let accepted_count = sent.iter().filter(|message| message.must_run).count();
    (accepted_count, sent.len() - accepted_count)
}

#[test]
fn each_accepted_message_runs_once_and_in_order_and_no_refused_one_runs() {
    let schedule_count: u64 = std::env::var("CONSORT_SCHEDULES").map_or(200, |count| count.parse().unwrap());
    let (mut accepted_count, mut refused_count) = (0, 0);
    for seed in 0..schedule_count {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (accepted, refused) = runtime.block_on(run_schedule(seed));
        (accepted_count, refused_count) = (accepted_count + accepted, refused_count + refused);
    }
    assert!(
        refused_count * 20 > accepted_count && accepted_count > refused_count,
        "{accepted_count} accepted, {refused_count} refused"
    );
    println!(
        "{schedule_count} schedules: {accepted_count} messages ran once, and {refused_count} that were refused or withdrawn did not run"
    );
}
