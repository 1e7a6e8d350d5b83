//! The server's own threads.

use std::thread::{self, JoinHandle};

use crate::trainer;

/// A server without one of its threads would go on answering while it stored or learnt nothing, so a panic ends it.
pub(crate) fn spawn<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let guarded =
        || std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::abort());
    thread::Builder::new().name(name.into()).spawn(guarded).expect("the system can start a thread")
}

/// On a thread of its own, as a thread that waits its turn so long must hold no lock that others need.
pub(crate) fn at_low_priority<T: Send, E: ToString>(work: impl FnOnce() -> Result<T, E> + Send) -> Result<T, String> {
    let lowered = || {
        // On Linux this is the thread's own priority, and the threads that it starts inherit it.
        if cfg!(target_os = "linux") {
            trainer::lower_priority();
        }
        work().map_err(|error| error.to_string())
    };
    thread::scope(|scope| scope.spawn(lowered).join()).unwrap_or_else(|_| Err("it met a fault in Masthead".into()))
}
