//! The model that `brain embedder install` fetches, pinned to the byte.

use brain_encoder::{CONFIG, POOLING, TOKENIZER, WEIGHTS};

pub struct Published {
    pub repository: &'static str,
    pub revision: &'static str,
    pub files: &'static [PublishedFile],
}

pub struct PublishedFile {
    pub name: &'static str,
    pub bytes: u64,
    pub sha256: &'static str,
}

/// By IBM, under Apache-2.0.
pub const GRANITE: Published = Published {
    repository: "ibm-granite/granite-embedding-107m-multilingual",
    revision: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    files: &[
        PublishedFile {
            name: CONFIG,
            bytes: 697,
            sha256: "aa3b6a5d1d6efeacdb844fb8ba773556463af2195003ad5e70a6f014d11be9cf",
        },
        PublishedFile {
            name: POOLING,
            bytes: 191,
            sha256: "7fae3727656cff4a760964a58f1e4b31695c97c75d2e26346df32a87d494bbca",
        },
        PublishedFile {
            name: TOKENIZER,
            bytes: 9_081_382,
            sha256: "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78",
        },
        PublishedFile {
            name: WEIGHTS,
            bytes: 214_000_232,
            sha256: "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
        },
    ],
};

impl Published {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub fn file(&self, name: &str) -> Option<&PublishedFile> {
        self.files.iter().find(|file| file.name == name)
    }
}
