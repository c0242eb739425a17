//! A zip member as its headers describe it, and whether that member can be read.

use rawzip::CompressionMethod;

use crate::source::{
    archive::{
        ArchiveError,
        damage::is_credible,
        members::{Content, MAX_PATH_LEN},
    },
    compressed::Packing,
};

/// A member, as its headers describe it.
pub struct ZipEntry {
    /// A folder's ends in a slash.
    pub name: String,
    /// Of its data.
    pub offset: u64,
    pub stored_len: u64,
    pub len: u64,
    pub method: CompressionMethod,
    /// `None` if the zip breaks off before it is given.
    pub crc: Option<u32>,
    pub is_encrypted: bool,
    pub is_link: bool,
}

impl ZipEntry {
    pub fn content(&self) -> Content {
        Content { offset: self.offset, len: self.len }
    }

    pub fn packing(&self) -> Result<Packing, ArchiveError> {
        match self.method {
            _ if self.is_encrypted => Err(ArchiveError::unsupported(
                "an encrypted zip",
                "Unpack it with `unzip FILE` and its password, and name the folder.",
            )),
            CompressionMethod::STORE => Ok(Packing::Plain),
            CompressionMethod::DEFLATE => Ok(Packing::Deflate),
            CompressionMethod::BZIP2 | CompressionMethod::XZ | CompressionMethod::ZSTD => {
                Ok(Packing::Frames)
            }
            method => Err(ArchiveError::unsupported(
                format!("a zip with the compression method {method}"),
                "Unpack it with `7z x FILE`, and name the folder.",
            )),
        }
    }

    pub fn is_plausible(&self) -> bool {
        let is_empty_but_summed = self.len == 0 && self.crc.is_some_and(|crc| crc != 0);
        self.name.len() <= MAX_PATH_LEN
            && is_credible(&self.name, self.len, self.stored_len)
            && (self.method != CompressionMethod::STORE || self.len == self.stored_len)
            && !is_empty_but_summed
    }
}

/// Some tools on Windows write its own separator.
pub fn decode_name(name: &[u8]) -> String {
    String::from_utf8_lossy(name).replace('\\', "/")
}
