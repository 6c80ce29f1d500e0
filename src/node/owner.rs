//! The one process that holds the lock, and with it the key and the replica. It answers the others while it lives.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, LocalSet, spawn_local};

use super::lock::Lock;
use super::request::Request;
use super::{Node, ipc};
use crate::home::Home;
use crate::net;
use crate::vault::Denied;

/// How long an owner that is done stays for the questions it has already taken. Their askers would start over.
const LINGERS: Duration = Duration::from_secs(3);

/// Fields drop in this order: the store and the port are free before the lock is.
pub struct Owner {
    tasks: Option<(LocalSet, Runtime)>,
    listener: JoinHandle<()>,
    answering: Rc<Cell<usize>>,
    pub node: Rc<Node>,
    _lock: Lock,
}

impl Owner {
    pub fn wait_for(home: &Home, patience: Duration) -> Result<Self> {
        Self::open(home, Lock::wait_for(home, patience)?)
    }

    /// `None` if another process is the owner.
    pub fn if_free(home: &Home) -> Result<Option<Self>> {
        Lock::try_take(home)?.map(|lock| Self::open(home, lock)).transpose()
    }

    pub(super) fn open(home: &Home, lock: Lock) -> Result<Self> {
        let node = Node::open(home)?;
        let runtime = net::runtime()?;
        let (tasks, (questions, mut asked)) = (LocalSet::new(), mpsc::unbounded_channel());
        let listener =
            runtime.block_on(async { ipc::serve(home, questions) }).context("cannot open the local socket")?;
        let answering = Rc::new(Cell::new(0));
        let shared = (node.clone(), answering.clone());
        tasks.spawn_local(async move {
            while let Some(ipc::Question { request, answer, delivered }) = asked.recv().await {
                let (node, answering) = shared.clone();
                answering.update(|count| count + 1);
                spawn_local(async move {
                    let request = serde_json::from_str::<Request>(&request);
                    let request = request
                        .context("the running brain is of another version; restart it with `brain service start`");
                    match async { node.answer(request?).await }.await {
                        // With no answer the asker takes the lock itself, and a terminal may have the access.
                        Err(error) if error.is::<Denied>() && node.is_daemon.get() => {
                            node.scan_next();
                            drop(answer);
                        }
                        reply => {
                            let reply = reply.map_err(|error| format!("{error:#}"));
                            answer.send(serde_json::to_string(&reply).unwrap_or_default()).ok();
                        }
                    }
                    delivered.await.ok();
                    answering.update(|count| count - 1);
                });
            }
        });
        Ok(Self { tasks: Some((tasks, runtime)), listener, answering, node, _lock: lock })
    }

    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let (tasks, runtime) = self.tasks.as_ref().expect("the tasks live as long as the owner");
        tasks.block_on(runtime, work)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.listener.abort();
        self.run(async {
            let started = Instant::now();
            while self.answering.get() > 0 && started.elapsed() < LINGERS {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            self.node.close_network().await;
        });
        if let Some((tasks, runtime)) = self.tasks.take() {
            let inside = runtime.enter();
            drop(tasks);
            drop(inside);
            // A mailbox on a network folder that hangs must not keep this process.
            runtime.shutdown_timeout(Duration::from_millis(100));
        }
    }
}
