//! What a workload cost. The peers' drivers include this file too.

use std::fmt::Display;
use std::path::Path;
use std::time::Instant;

use rustix::time::{ClockId, clock_gettime};

/// Time on the clock and on the processors.
#[derive(Clone, Copy, Debug)]
pub struct Spent {
    wall: f64,
    cpu: f64,
}

/// Awaits `work`, and times it.
pub async fn timed<T>(work: impl Future<Output = T>) -> (T, Spent) {
    let cpu = || {
        let time = clock_gettime(ClockId::ProcessCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let (before, started) = (cpu(), Instant::now());
    (work.await, Spent { wall: started.elapsed().as_secs_f64(), cpu: cpu() - before })
}

impl Spent {
    /// With the process's peak memory, and the size of an SQLite store.
    pub fn to_json(self, store: Option<&Path>) -> serde_json::Value {
        let files = store
            .iter()
            .flat_map(|path| ["", "-wal", "-shm"].map(|suffix| format!("{}{suffix}", path.display())));
        let size: u64 = files.flat_map(std::fs::metadata).map(|file| file.len()).sum();
        serde_json::json!({"wall_s": self.wall, "cpu_s": self.cpu, "db_bytes": size, "rss_mb": peak_megabytes("self")})
    }
}

/// The most that a process has had resident. `None` where there is no `/proc`, or once it has exited.
pub fn peak_megabytes(process: impl Display) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<f64>().ok()? / 1024.0)
}
