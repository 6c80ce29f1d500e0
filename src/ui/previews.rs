//! What an attachment looks like.

use anyhow::{Context, Result};
use maud::{Markup, html};

use super::visit::{PageVisit, link};
use crate::note::{BlobRef, Hash};
use crate::store::Blobs;

/// None of these can hold a script.
const PICTURES: [(&str, &str); 7] = [
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("avif", "image/avif"),
    ("bmp", "image/bmp"),
];
const LARGEST_PICTURE: u64 = 32 << 20;
const TEXT_SHOWN: u64 = 4_000;

fn picture_type(path: &str) -> Option<&'static str> {
    let (_, ending) = path.rsplit_once('.')?;
    PICTURES.into_iter().find(|(known, _)| ending.eq_ignore_ascii_case(known)).map(|(_, kind)| kind)
}

/// The picture, or the start of a text, and the size.
pub fn preview(visit: &PageVisit, path: &str, blob: BlobRef) -> Markup {
    let start = Blobs::of(visit.home()).read(blob.hash, 0, TEXT_SHOWN);
    html! {
        @match &start {
            Err(_) => p.muted { "Its bytes have not reached this device." },
            Ok(_) if picture_type(path).is_some() && blob.size <= LARGEST_PICTURE => {
                img.preview src=(link("picture", [("path", path), ("hash", &blob.hash.to_string())])) alt={ "A version of " (path) };
            }
            Ok(start) if !start.contains(&0) => .text.boxed.long { (String::from_utf8_lossy(start)) @if blob.size > TEXT_SHOWN { "…" } },
            Ok(_) => {}
        }
        p.muted { (blob.size.div_ceil(1000)) " kB" }
    }
}

/// Its type and its bytes.
pub fn picture(visit: &PageVisit) -> Result<(&'static str, Vec<u8>)> {
    let kind = picture_type(visit.query.need("path")?).context("it is no picture")?;
    Ok((kind, Blobs::of(visit.home()).read(Hash::try_from(visit.query.need("hash")?.to_owned())?, 0, LARGEST_PICTURE)?))
}
