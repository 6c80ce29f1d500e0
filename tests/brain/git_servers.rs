//! Git remotes for tests: a bare repository, and servers for it on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use crate::rig::{Device, utf8};

/// `me:sesame`, as HTTP sends it.
pub const PASSWORD_HEADER: &str = "Authorization: Basic bWU6c2VzYW1l";

pub struct Bare {
    pub path: PathBuf,
    host: Device,
}

#[derive(Clone, Copy)]
pub enum Strangers {
    MayRead,
    Get(&'static str),
}

impl Bare {
    pub fn new() -> Self {
        Self::hashing_with("sha1")
    }

    pub fn hashing_with(format: &str) -> Self {
        let host = Device::new("host");
        let path = host.home.join("notes.git");
        host.git(&["init", "--bare", "--initial-branch=main", "--object-format", format, utf8(&path)]);
        let bare = Self { path, host };
        bare.git(&["config", "http.receivepack", "true"]);
        bare
    }

    pub fn url(&self) -> &str {
        utf8(&self.path)
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.host.git(&[&["--git-dir", self.url(), "-c", "core.quotePath=false"], args].concat())
    }

    /// The URL of a `git daemon` that accepts pushes.
    #[cfg(unix)]
    pub fn daemon(&self) -> String {
        use std::os::fd::OwnedFd;
        let mut git = self.host.program("git");
        git.args(["daemon", "--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none"]);
        git.arg(format!("--base-path={}", self.host.home.display())).stderr(Stdio::null());
        serve("git", move |stream| {
            let status = git.stdin(OwnedFd::from(stream.try_clone()?)).stdout(OwnedFd::from(stream)).status();
            // The command keeps its copies of the socket until they are replaced.
            git.stdin(Stdio::null()).stdout(Stdio::null());
            status.map(drop)
        })
    }

    /// The URL of an HTTP server that always lets in `me:sesame`.
    pub fn http(&self, strangers: Strangers) -> String {
        let mut backend = self.host.program("git");
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", &self.host.home).env("GIT_HTTP_EXPORT_ALL", "1");
        serve("http", move |stream| answer(&stream, &mut backend, strangers))
    }
}

/// A server that accepts connections and says nothing, and its URL.
pub fn silent() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("git://{}/notes.git", listener.local_addr().unwrap());
    (listener, url)
}

fn serve(scheme: &str, mut handle: impl FnMut(TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{scheme}://{}/notes.git", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(handle(stream))));
    url
}

fn answer(mut stream: &TcpStream, backend: &mut Command, strangers: Strangers) -> io::Result<()> {
    let mut request = BufReader::new(stream);
    let head: Vec<_> = (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = vec![0; header("Content-Length: ").parse().unwrap_or(0)];
    request.read_exact(&mut body)?;
    if let Strangers::Get(status) = strangers
        && !head.iter().any(|line| line == PASSWORD_HEADER)
    {
        let challenge = "WWW-Authenticate: Basic realm=\"notes\"";
        return write!(stream, "HTTP/1.0 {status}\r\n{challenge}\r\nContent-Length: 0\r\n\r\n");
    }
    let mut words = header("").split(' ');
    let (method, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    backend.envs([("REQUEST_METHOD", method), ("PATH_INFO", path), ("QUERY_STRING", query)]);
    backend.envs([("CONTENT_TYPE", header("Content-Type: ")), ("HTTP_CONTENT_ENCODING", header("Content-Encoding: "))]);
    let mut child = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    child.stdin.take().unwrap().write_all(&body)?;
    stream.write_all(&[b"HTTP/1.0 200 OK\r\n", &child.wait_with_output()?.stdout[..]].concat())
}
