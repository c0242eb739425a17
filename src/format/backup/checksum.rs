//! The checksums with which a backup tool lists its files.

use openssl::hash::{Hasher, MessageDigest};

use crate::base::finding::{Defect, defect};

/// The algorithms of `pg_basebackup`, and pgBackRest's SHA-1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HashKind {
    Crc32c,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// The checksum of a whole file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChecksum {
    pub kind: HashKind,
    pub bytes: Box<[u8]>,
}

impl FileChecksum {
    /// `None` unless `hex` is pairs of hex digits.
    pub fn from_hex(kind: HashKind, hex: &str) -> Option<Self> {
        Some(Self { kind, bytes: const_hex::decode(hex).ok()?.into() })
    }
}

/// A checksum that is being computed.
pub enum FileHasher {
    Crc32c(u32),
    Digest(HashKind, Hasher),
}

impl FileHasher {
    /// Starts with no bytes.
    pub fn new(kind: HashKind) -> Self {
        let digest = match kind {
            HashKind::Crc32c => return Self::Crc32c(0),
            HashKind::Sha1 => MessageDigest::sha1(),
            HashKind::Sha224 => MessageDigest::sha224(),
            HashKind::Sha256 => MessageDigest::sha256(),
            HashKind::Sha384 => MessageDigest::sha384(),
            HashKind::Sha512 => MessageDigest::sha512(),
        };
        Self::Digest(kind, Hasher::new(digest).expect("OpenSSL has this digest"))
    }

    /// Adds the next bytes of the file.
    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Crc32c(crc) => *crc = crc32c::crc32c_append(*crc, bytes),
            Self::Digest(_, hasher) => hasher.update(bytes).expect("a digest takes any bytes"),
        }
    }

    /// A manifest has a CRC with its bytes in the server's order.
    pub fn finish(self) -> FileChecksum {
        match self {
            Self::Crc32c(crc) => {
                FileChecksum { kind: HashKind::Crc32c, bytes: crc.to_le_bytes().into() }
            }
            Self::Digest(kind, mut hasher) => FileChecksum {
                kind,
                bytes: (*hasher.finish().expect("a digest has an end")).into(),
            },
        }
    }
}

/// The defect of a file whose bytes have another checksum than its manifest says.
pub fn wrong_checksum() -> Defect {
    defect!(ManifestMismatch, "the file does not match its checksum in the backup")
}
