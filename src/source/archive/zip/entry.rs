//! A zip member as its headers describe it, and whether that member can be read.

use rawzip::CompressionMethod;

use crate::source::{
    archive::{
        ArchiveError,
        damage::is_credible,
        members::{MAX_PATH_LEN, MemberData},
    },
    compressed::StreamCompression,
};

/// A member, as its headers describe it.
pub struct ZipEntry {
    /// A folder's name ends in a slash.
    pub name: String,
    /// Where the member's data starts in the zip.
    pub offset: u64,
    pub stored_len: u64,
    pub len: u64,
    pub method: CompressionMethod,
    /// `None` if the zip is truncated before the CRC.
    pub crc: Option<u32>,
    pub is_encrypted: bool,
    pub is_link: bool,
}

impl ZipEntry {
    /// Where the data starts, and its decompressed length.
    pub fn content(&self) -> MemberData {
        MemberData { offset: self.offset, len: self.len }
    }

    /// How the data is compressed. Fails if it is encrypted, or if the method is not supported.
    pub fn compression(&self) -> Result<StreamCompression, ArchiveError> {
        match self.method {
            _ if self.is_encrypted => Err(ArchiveError::unsupported(
                "an encrypted zip",
                "Unpack it with `unzip FILE` and its password, and name the folder.",
            )),
            CompressionMethod::STORE => Ok(StreamCompression::Plain),
            CompressionMethod::DEFLATE => Ok(StreamCompression::Deflate),
            CompressionMethod::BZIP2 | CompressionMethod::XZ | CompressionMethod::ZSTD => {
                Ok(StreamCompression::Frames)
            }
            method => Err(ArchiveError::unsupported(
                format!("a zip with the compression method {method}"),
                "Unpack it with `7z x FILE`, and name the folder.",
            )),
        }
    }

    /// Whether the name's length, the sizes and the CRC can belong to a real file.
    pub fn is_plausible(&self) -> bool {
        let is_empty_but_summed = self.len == 0 && self.crc.is_some_and(|crc| crc != 0);
        self.name.len() <= MAX_PATH_LEN
            && is_credible(&self.name, self.len, self.stored_len)
            && (self.method != CompressionMethod::STORE || self.len == self.stored_len)
            && !is_empty_but_summed
    }
}

/// Decodes a member's name. Some Windows tools write `\` as the separator, and it becomes `/`.
pub fn decode_name(name: &[u8]) -> String {
    String::from_utf8_lossy(name).replace('\\', "/")
}
