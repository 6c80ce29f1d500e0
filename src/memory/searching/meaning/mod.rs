//! Search by meaning. Each note is cut into chunks, each chunk has a vector, and a query's vector is compared with them all.
//!
//! `making` writes the vectors, in a process of its own. A search only reads, takes no lock, and uses what is there.

mod chunks;
mod files;
pub mod making;
mod nearness;
mod vector_file;

pub use self::making::{Coverage, Urgency, is_due};
pub use self::nearness::Nearness;
