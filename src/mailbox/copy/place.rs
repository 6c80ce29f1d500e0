//! Where the parts of a recovery copy lie.

use std::path::PathBuf;

use super::listing::RefDigests;
use crate::mailbox::sealed::SealedFolder;
use crate::store::PartRecord;

pub struct CopyPlace<'p> {
    /// This device writes its part in the first. Any others are twins of it that a cloud drive has made.
    pub dirs: &'p [PathBuf],
    pub ref_digests: &'p RefDigests,
    /// The mail that goes with it. A git remote has that in another folder.
    pub mail: &'p SealedFolder,
    /// What `recover` has found there.
    pub read_parts: &'p [PartRecord],
}
