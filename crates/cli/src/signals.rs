//! The first Ctrl-C cancels the run, which ends its tools and frees its thread. A second one quits.

use std::io::IsTerminal;

use consort_core::CancellationToken;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::{CANCELLED, Failure};

/// Listens until the handle is dropped.
pub(crate) fn cancel_on_signal(token: CancellationToken) -> Result<AbortOnDropHandle<()>, Failure> {
    // Under `nohup` there is no terminal, and a hang-up must stay ignored.
    spawn_listener(token, std::io::stderr().is_terminal())
}

/// As [`cancel_on_signal`], but a `SIGHUP` is a request to reload, unless the terminal has been closed.
pub(crate) fn listen_for_server_signals(
    token: CancellationToken,
) -> Result<(AbortOnDropHandle<()>, mpsc::Receiver<()>), Failure> {
    let (sender, reload_requests) = mpsc::channel(1);
    #[cfg(unix)]
    {
        let mut hang_ups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())
            .map_err(Failure::failed)?;
        let (had_terminal, token) = (std::io::stderr().is_terminal(), token.clone());
        tokio::spawn(async move {
            while hang_ups.recv().await.is_some() && (!had_terminal || std::io::stderr().is_terminal()) {
                // If a request is pending, this one adds nothing.
                let _ = sender.try_send(());
            }
            token.cancel();
        });
    }
    Ok((spawn_listener(token, false)?, reload_requests))
}

fn spawn_listener(
    token: CancellationToken,
    includes_hang_up: bool,
) -> Result<AbortOnDropHandle<()>, Failure> {
    let mut signals = listen(includes_hang_up)
        .map_err(|error| Failure::failed(format_args!("cannot listen for Ctrl-C: {error}")))?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        next(&mut signals).await;
        token.cancel();
        // A hang-up often comes twice, and the tools must be ended before the process is.
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        next(&mut signals).await;
        std::process::exit(CANCELLED.into());
    })))
}

#[cfg(unix)]
fn listen(includes_hang_up: bool) -> std::io::Result<Vec<tokio::signal::unix::Signal>> {
    use tokio::signal::unix::{SignalKind, signal};
    let hang_up = includes_hang_up.then(SignalKind::hangup);
    [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hang_up).map(signal).collect()
}

#[cfg(unix)]
async fn next(signals: &mut [tokio::signal::unix::Signal]) {
    use std::task::Poll;

    std::future::poll_fn(|cx| {
        if signals.iter_mut().any(|signal| signal.poll_recv(cx).is_ready()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
}

#[cfg(windows)]
fn listen(_: bool) -> std::io::Result<tokio::signal::windows::CtrlC> {
    tokio::signal::windows::ctrl_c()
}

#[cfg(windows)]
async fn next(ctrl_c: &mut tokio::signal::windows::CtrlC) {
    ctrl_c.recv().await;
}
