//! Spreads independent work over the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ScopedJoinHandle;

const MAX_THREADS: usize = 8;

/// Maps in order. With fewer than `worth` items, threads would cost more than they save.
pub fn map<T: Sync, U: Send>(items: &[T], worth: usize, map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    if items.len() < worth {
        return items.iter().map(map).collect();
    }
    // Items differ much in size, so each thread takes the next one when it is free.
    let next = AtomicUsize::new(0);
    let work = || -> Vec<(usize, U)> {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        claimed.map_while(|at| Some((at, map(items.get(at)?)))).collect()
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut mapped = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let mut mapped = work();
        mapped.extend(helpers.into_iter().flat_map(result_of));
        mapped
    });
    mapped.sort_unstable_by_key(|(at, _)| *at);
    mapped.into_iter().map(|(_, value)| value).collect()
}

/// Runs `work` on another thread while `meanwhile` runs on this one.
pub fn beside<T: Send>(work: impl FnOnce() -> T + Send, meanwhile: impl FnOnce()) -> T {
    std::thread::scope(|scope| {
        let helper = scope.spawn(work);
        meanwhile();
        result_of(helper)
    })
}

fn result_of<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
