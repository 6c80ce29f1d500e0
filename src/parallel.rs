//! Spreads independent work over the cores.

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

const MAX_THREADS: usize = 8;

/// Maps in order. With fewer than `worth` items, threads would cost more than they save.
///
/// Each call has threads of its own, and not rayon's global pool. An idle daemon then keeps none, and a merge that was
/// given up on, and still runs, holds up no later work.
pub fn map<T: Sync, U: Send>(items: &[T], worth: usize, map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let on_this_thread = || items.iter().map(&map).collect();
    if items.len() < worth {
        return on_this_thread();
    }
    // Items differ much in size, so a free thread may take any single one.
    let spread = || items.par_iter().with_max_len(1).map(&map).collect();
    if rayon::current_thread_index().is_some() {
        return spread();
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    ThreadPoolBuilder::new().num_threads(threads).build().map_or_else(|_| on_this_thread(), |pool| pool.install(spread))
}

/// Runs `work` on another thread while `meanwhile` runs on this one.
pub fn beside<T: Send>(work: impl FnOnce() -> T + Send, meanwhile: impl FnOnce()) -> T {
    std::thread::scope(|scope| {
        let helper = scope.spawn(work);
        meanwhile();
        helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
