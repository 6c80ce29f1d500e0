//! Questions to the process that owns the replica: one line of JSON each way.
//!
//! The owner sends an empty line every second while it works, so a client can tell slow from frozen. Those lines come
//! from another thread than the replica's, and so are sent only while that thread's pulse shows that it is getting on.

use std::io::{self, BufRead, Write};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use interprocess::local_socket::traits::Stream as _;
use interprocess::local_socket::traits::tokio::Listener as _;
use interprocess::local_socket::{ListenerOptions, Stream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::home::Home;
use crate::{platform, pulse};

pub const HEARTBEAT: Duration = Duration::from_secs(1);
const FROZEN_AFTER: Duration = Duration::from_secs(5);
/// Longer than the longest merge, and than a slow disk takes to flush a batch of files.
pub const STUCK_AFTER: Duration = Duration::from_secs(30);
/// Sent in place of a reply, which is always a JSON object.
const STUCK: &str = "stuck\n";
const MAX_REQUEST_BYTES: u64 = 128 << 20;

pub enum Heard {
    Reply(String),
    /// No owner listens, or it left before it answered.
    Nobody,
    /// The whole process is stopped.
    Silence,
    /// The process lives, and its replica's thread does not get on.
    Stuck,
}

pub struct Question {
    pub request: String,
    pub answer: oneshot::Sender<String>,
    /// Completes once the answer is on its way, so that the owner does not exit before.
    pub delivered: oneshot::Receiver<()>,
}

/// Runs on the runtime's worker, and so keeps beating while the owner's own thread is busy.
pub fn serve(home: &Home, questions: mpsc::UnboundedSender<Question>) -> io::Result<JoinHandle<()>> {
    let listener = platform::listen(home.dir(), ListenerOptions::create_tokio)?;
    Ok(tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok(stream) => drop(tokio::spawn(converse(stream, questions.clone()))),
                Err(_) => tokio::time::sleep(HEARTBEAT).await,
            }
        }
    }))
}

async fn converse(
    stream: interprocess::local_socket::tokio::Stream,
    questions: mpsc::UnboundedSender<Question>,
) -> io::Result<()> {
    let mut request = String::new();
    tokio::io::BufReader::new(&stream).take(MAX_REQUEST_BYTES).read_line(&mut request).await?;
    let ((answer, mut answered), (_delivering, delivered)) = (oneshot::channel(), oneshot::channel());
    if !request.ends_with('\n') || questions.send(Question { request, answer, delivered }).is_err() {
        return Ok(());
    }
    // Counted in heartbeats and not by the clock, which may run on while the computer sleeps.
    let (mut beats, mut still_for) = (pulse::beats(), Duration::ZERO);
    loop {
        match tokio::time::timeout(HEARTBEAT, &mut answered).await {
            Ok(Ok(answer)) => return (&stream).write_all(format!("{answer}\n").as_bytes()).await,
            Ok(Err(_)) => return Ok(()),
            Err(_) => {}
        }
        let has_moved = std::mem::replace(&mut beats, pulse::beats()) != beats;
        still_for = if has_moved { Duration::ZERO } else { still_for + HEARTBEAT };
        if still_for >= STUCK_AFTER {
            return (&stream).write_all(STUCK.as_bytes()).await;
        }
        (&stream).write_all(b"\n").await?;
    }
}

pub fn ask(home: &Home, request: &str) -> io::Result<Heard> {
    let (name, request) = (platform::socket_name(home.dir())?, format!("{request}\n"));
    let (lines, heard) = channel();
    // On a thread, since a named pipe has no read time-out.
    std::thread::spawn(move || -> io::Result<()> {
        let mut stream = io::BufReader::new(Stream::connect(name)?);
        stream.get_mut().write_all(request.as_bytes())?;
        let mut line = String::new();
        while stream.read_line(&mut line)? > 0 && line.ends_with('\n') && lines.send(std::mem::take(&mut line)).is_ok()
        {
        }
        Ok(())
    });
    loop {
        match heard.recv_timeout(FROZEN_AFTER) {
            Ok(line) if line == "\n" => {}
            Ok(line) if line == STUCK => return Ok(Heard::Stuck),
            Ok(line) => return Ok(Heard::Reply(line)),
            Err(RecvTimeoutError::Disconnected) => return Ok(Heard::Nobody),
            Err(RecvTimeoutError::Timeout) => return Ok(Heard::Silence),
        }
    }
}
