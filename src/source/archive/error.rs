//! The errors that make a whole archive unreadable.

use std::io;

use crate::base::types::printable;

/// Why an archive cannot be read at all. The message's first line gives the cause, and the rest
/// says what to do. The caller puts the archive's path before it.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error(
        "it is neither a folder nor a tar archive (plain, gzip, bzip2, xz, lzma, lz4 or zstd) nor a zip.\n\
         Give -D a data directory or an archive of one. Name a single relation file without -D."
    )]
    NotArchive,
    #[error("the archive is damaged before its first file: {0}.\nAsk for the archive again.")]
    DamagedAtStart(String),
    #[error("it is {form}, which pgstrata cannot read.\n{advice}")]
    Unsupported { form: String, advice: &'static str },
    #[error(
        "it is an incremental tar, which lacks the files that did not change, such as {}.\n\
         Unpack the full archive and then each later one with `tar -x -g /dev/null -f ARCHIVE`, and give -D the folder.",
        printable(.0)
    )]
    Incremental(String),
    #[error(
        "the archive holds no data directory: no folder in it has PG_VERSION and global.\n\
         Ask for a tar of the folder that `SHOW data_directory` names."
    )]
    NoCluster,
    #[error(
        "it is inside a compressed archive, and cannot be copied to $TMPDIR.\n\
         Unpack the outer archive, and give -D the folder with base.tar."
    )]
    Nested,
    #[error("the archive holds several data directories.\nAdd one to the path after -D: {}", printable(&.0.join(", ")))]
    SeveralClusters(Vec<String>),
}

impl ArchiveError {
    /// `form` completes "it is ...", as in "an encrypted zip".
    pub(super) fn unsupported(form: impl Into<String>, advice: &'static str) -> Self {
        Self::Unsupported { form: form.into(), advice }
    }

    /// The error for a file whose first bytes show a known format that pgstrata cannot read.
    pub(super) fn of_other_format(head: &[u8]) -> Option<Self> {
        const DECRYPT: &str = "Decrypt it, and name the result.";
        let (form, advice) = match head {
            [0x1F, 0x9D, ..] => (
                "a .Z file of compress",
                "Decompress it with `gzip -dk FILE`, and name the result.",
            ),
            [b'L', b'Z', b'I', b'P', 0 | 1, ..] => {
                ("an lzip file", "Decompress it with `lzip -dk FILE`, and name the result.")
            }
            [0x89, b'L', b'Z', b'O', ..] => {
                ("an lzop file", "Decompress it with `lzop -d FILE`, and name the result.")
            }
            [b'7', b'z', 0xBC, 0xAF, ..] => {
                ("a 7-Zip archive", "Unpack it with `7z x FILE`, and name the folder.")
            }
            [b'R', b'a', b'r', b'!', 0x1A, ..] => {
                ("a RAR archive", "Unpack it with `unrar x FILE`, and name the folder.")
            }
            _ if head.starts_with(b"Salted__") => ("a file encrypted with openssl", DECRYPT),
            _ if head.starts_with(b"age-encryption.org/") => ("a file encrypted with age", DECRYPT),
            _ if head.starts_with(b"PGDMP") => (
                "an archive of pg_dump",
                "A dump holds no pages. Read it with pg_restore, or ask for a base backup.",
            ),
            _ => return None,
        };
        Some(Self::unsupported(form, advice))
    }
}
