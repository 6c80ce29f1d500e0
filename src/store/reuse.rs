//! Lets the steps of one hook share a connection to the store, whichever threads they run on.
//!
//! A hook looks at the store half a dozen times. Each new connection would set up the log and parse the schema again.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use rusqlite::Connection;

use super::Store;

static SHELF: Mutex<Shelf> = Mutex::new(Shelf { is_open: false, idle: None });

struct Shelf {
    is_open: bool,
    idle: Option<(PathBuf, Connection)>,
}

fn shelf() -> MutexGuard<'static, Shelf> {
    SHELF.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Not for long work: Windows cannot set a store aside while it is open.
pub fn reusing_connections<T>(work: impl FnOnce() -> T) -> T {
    shelf().is_open = true;
    let outcome = work();
    *shelf() = Shelf { is_open: false, idle: None };
    outcome
}

/// Shelves its connection when dropped, if nothing else has that by then.
pub struct Loan(Option<(PathBuf, Rc<Connection>)>);

pub fn borrow(path: &Path) -> Result<(Store, Loan)> {
    let idle = shelf().idle.take_if(|(of, _)| of == path);
    let store = idle.map_or_else(|| Store::open_existing(path), |(_, connection)| Ok(Store(Rc::new(connection))))?;
    let loan = Loan(Some((path.to_owned(), store.0.clone())));
    Ok((store, loan))
}

impl Drop for Loan {
    fn drop(&mut self) {
        let idle = self.0.take().and_then(|(path, connection)| Some((path, Rc::into_inner(connection)?)));
        let mut shelf = shelf();
        if shelf.is_open {
            shelf.idle = idle;
        }
    }
}
