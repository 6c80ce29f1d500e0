//! The one process that holds the lock, and with it the key and the replica. It answers the others while it lives.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, LocalSet, spawn_local};

use super::lock::Lock;
use super::requests::Envelope;
use super::{Node, ipc};
use crate::home::Home;
use crate::vault::Denied;
use crate::{net, pulse};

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
                    match reply_to(&node, request).await {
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

/// While a request only waits, for a peer perhaps, this thread is free and the pulse says so.
async fn reply_to(node: &Rc<Node>, request: String) -> Result<Value> {
    let envelope = serde_json::from_str::<Envelope>(&request)
        .context("the running brain is of another version; restart it with `brain service start`")?;
    // A task of its own, so that a panic ends only that.
    let node = node.clone();
    let mut answering = spawn_local(async move { envelope.answer(&node).await });
    loop {
        pulse::beat();
        if let Ok(ended) = tokio::time::timeout(ipc::HEARTBEAT, &mut answering).await {
            return ended.context("brain has met a fault of its own, and the step that it was in was taken back")?;
        }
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
