//! Fetches a published model from Hugging Face, or from a mirror of it, and goes on where an earlier try stopped.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, Proxy, Response, StatusCode, Url, header};

use super::checksums;
use super::published::{Published, PublishedFile};

/// A mirror may fetch the file itself before it sends the first byte.
const SILENCE: Duration = Duration::from_secs(120);
const CONNECTING: Duration = Duration::from_secs(20);
const MOST_RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Leaves each of the model's files in `folder`, checked. `progress` is told how many of all the bytes are there.
pub fn fetch(
    model: &Published,
    hub: &str,
    proxy: Option<Url>,
    folder: &Path,
    progress: &mut dyn FnMut(u64),
) -> Result<()> {
    let address = Url::parse(hub).ok().filter(|hub| ["http", "https"].contains(&hub.scheme()));
    let address = address.context("HF_ENDPOINT must be an address that starts with https://")?;
    // reqwest takes its ciphers from the process. Setting them fails only if that is done already.
    iroh_relay::tls::default_provider().as_ref().clone().install_default().ok();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = Client::builder().user_agent(concat!("brain/", env!("CARGO_PKG_VERSION")));
    let client = match proxy {
        Some(proxy) => client.proxy(Proxy::all(proxy)?),
        None => client,
    };
    let client = client.connect_timeout(CONNECTING).read_timeout(SILENCE).build()?;
    let mut before = 0;
    for file in model.files {
        let url =
            format!("{}/{}/resolve/{}/{}", hub.trim_end_matches('/'), model.repository, model.revision, file.name);
        let transfer = Transfer { client: &client, url, file, path: &folder.join(file.name) };
        runtime.block_on(transfer.complete(&mut |bytes| progress(before + bytes))).with_context(|| {
            format!("cannot download {} from {}", file.name, address.origin().ascii_serialization())
        })?;
        before += file.bytes;
    }
    Ok(())
}

struct Transfer<'a> {
    client: &'a Client,
    url: String,
    file: &'a PublishedFile,
    path: &'a Path,
}

impl Transfer<'_> {
    async fn complete(&self, progress: &mut dyn FnMut(u64)) -> Result<()> {
        let resumed = self.held() > 0;
        self.fill(progress).await?;
        if self.is_right()? {
            return Ok(());
        }
        // What an earlier try left may be at fault, and not the server.
        if resumed {
            self.fill(progress).await?;
        }
        ensure!(resumed && self.is_right()?, "what came is not the published file: its SHA-256 differs");
        Ok(())
    }

    /// A broken connection is tried again for as long as each try gets further.
    async fn fill(&self, progress: &mut dyn FnMut(u64)) -> Result<()> {
        while let held = self.held()
            && held < self.file.bytes
        {
            let outcome = self.extend(held, progress).await;
            if self.held() <= held {
                outcome?;
                ensure!(self.held() >= self.file.bytes, "the server sent only a part of it");
            }
        }
        progress(self.file.bytes);
        Ok(())
    }

    /// A server that is busy or failing is asked again, when it says to or after pauses that double.
    async fn ask_from(&self, held: u64) -> Result<Response> {
        let mut pauses = (0..MOST_RETRIES).map(|retry| FIRST_PAUSE * 2_u32.pow(retry));
        loop {
            let mut request = self.client.get(&self.url);
            if held > 0 {
                request = request.header(header::RANGE, format!("bytes={held}-"));
            }
            // The address may hold a password, and one that it redirects to a signature.
            let response = request.send().await.map_err(reqwest::Error::without_url)?;
            let may_pass = response.status() == StatusCode::TOO_MANY_REQUESTS || response.status().is_server_error();
            let asked_for = response.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            match pauses.next().map(|usual| asked_for.map_or(usual, Duration::from_secs)) {
                Some(pause) if may_pass && pause <= LONGEST_PAUSE => tokio::time::sleep(pause).await,
                _ => return Ok(response),
            }
        }
    }

    async fn extend(&self, held: u64, progress: &mut dyn FnMut(u64)) -> Result<()> {
        let mut response = self.ask_from(held).await?;
        let mut written = match response.status() {
            StatusCode::PARTIAL_CONTENT => held,
            StatusCode::OK => 0,
            refusal => bail!("the server answered {refusal}"),
        };
        let unwritable = || format!("cannot write {}", self.path.display());
        let mut out =
            File::options().create(true).write(true).truncate(false).open(self.path).with_context(unwritable)?;
        out.set_len(written).and_then(|()| out.seek(SeekFrom::End(0))).with_context(unwritable)?;
        while written <= self.file.bytes
            && let Some(piece) = response.chunk().await.map_err(reqwest::Error::without_url)?
        {
            out.write_all(&piece).with_context(unwritable)?;
            written += piece.len() as u64;
            progress(written.min(self.file.bytes));
        }
        crate::platform::sync_file(&out).with_context(unwritable)
    }

    fn held(&self) -> u64 {
        fs::metadata(self.path).map_or(0, |file| file.len())
    }

    /// Removes a file that is not.
    fn is_right(&self) -> Result<bool> {
        let is_right = checksums::of_file(self.path)? == self.file.sha256;
        if !is_right {
            fs::remove_file(self.path)?;
        }
        Ok(is_right)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    const ABC: Published = Published {
        repository: "maker/model",
        revision: "r1",
        files: &[PublishedFile {
            name: "abc",
            bytes: 3,
            sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        }],
    };

    /// Fetches into a folder that holds `left` already, from a server that gives these replies. Returns each request's range.
    fn fetched(left: &str, replies: &'static [&str]) -> Result<Vec<String>> {
        let (listener, folder) = (TcpListener::bind("127.0.0.1:0")?, tempfile::tempdir()?);
        let hub = format!("http://{}/", listener.local_addr()?);
        let (sender, ranges) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            for (reply, stream) in replies.iter().zip(listener.incoming().flatten()) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                assert_eq!(request[0], "GET /maker/model/resolve/r1/abc HTTP/1.1");
                let range = request.iter().find_map(|line| line.strip_prefix("range: bytes="));
                sender.send(range.unwrap_or("").to_owned()).unwrap();
                let (status, body) = reply.split_once(' ').unwrap();
                write!(&stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}").unwrap();
            }
        });
        fs::write(folder.path().join("abc"), left)?;
        fetch(&ABC, &hub, None, folder.path(), &mut |_| {})?;
        assert_eq!(fs::read(folder.path().join("abc"))?, b"abc");
        Ok(ranges.try_iter().collect())
    }

    #[test]
    fn a_download_goes_on_where_it_stopped() {
        assert_eq!(fetched("", &["200 a", "206 b", "206 c"]).unwrap(), ["", "1-", "2-"]);
        assert_eq!(fetched("ab", &["200 abc"]).unwrap(), ["2-"]);
        assert_eq!(fetched("x", &["206 bc", "200 abc"]).unwrap(), ["1-", ""]);
        assert_eq!(fetched("a", &["429 later", "503 busy", "206 bc"]).unwrap(), ["1-"; 3]);
        assert_eq!(fetched("abc", &[]).unwrap(), [""; 0]);
    }

    #[test]
    fn anything_but_the_published_bytes_is_refused() {
        for (replies, cause) in [
            (&["200 abd"][..], "SHA-256"),
            (&["200 abcd"], "SHA-256"),
            (&["200 a", "200 a"], "only a part"),
            (&["403 no"], "403 Forbidden"),
        ] {
            let error = format!("{:#}", fetched("", replies).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
