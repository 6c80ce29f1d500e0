//! Where the page is, and who may ask for it.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Mutex;

use anyhow::{Context, Result};
use axum::http::{HeaderMap, header};
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::{random, state_file};

const KEPT: &str = "ui-address.json";

#[derive(Serialize, Deserialize)]
pub struct Address {
    port: u16,
    secret: String,
    /// Leads to the page once. Other users of the computer can read a browser's command line.
    #[serde(skip)]
    ticket: Mutex<Option<String>>,
}

fn new_secret() -> String {
    data_encoding::HEXLOWER.encode(&random::bytes::<16>())
}

/// In constant time.
fn is_same(one: &str, other: &str) -> bool {
    blake3::hash(one.as_bytes()) == blake3::hash(other.as_bytes())
}

impl Address {
    pub fn bind(home: &Home, keeps: bool) -> Result<(Self, TcpListener)> {
        let kept: Option<Self> = keeps.then(|| state_file::read_if_sound(&home.file(KEPT))).flatten();
        let port = kept.as_ref().map_or(0, |kept| kept.port);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| {
            format!("cannot listen on port {port}; end the other `brain ui`, or delete {}", home.file(KEPT).display())
        })?;
        let port = listener.local_addr()?.port();
        let address = kept.unwrap_or_else(|| Self { port, secret: new_secret(), ticket: Mutex::default() });
        if keeps {
            state_file::write(&home.file(KEPT), &address)?;
        }
        Ok((address, listener))
    }

    fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.host(), self.secret)
    }

    pub fn one_time_url(&self) -> String {
        let ticket = new_secret();
        self.ticket.lock().into_iter().for_each(|mut slot| *slot = Some(ticket.clone()));
        format!("http://{}/{ticket}/", self.host())
    }

    pub fn redeem(&self, ticket: &str) -> bool {
        self.ticket.lock().is_ok_and(|mut slot| slot.take_if(|own| is_same(own, ticket)).is_some())
    }

    pub fn has_secret(&self, secret: &str) -> bool {
        is_same(secret, &self.secret)
    }

    /// Another host name means that a site has pointed its own name here.
    pub fn is_own_request(&self, headers: &HeaderMap) -> bool {
        let origin = format!("http://{}", self.host());
        headers.get(header::HOST).is_some_and(|host| *host == self.host())
            && headers.get_all(header::ORIGIN).iter().all(|from| *from == origin)
    }
}
