//! Files that pgBackRest has encrypted: AES-256 in CBC mode, as `openssl enc -md sha1` writes it.

use std::{io, sync::Arc};

use openssl::{
    hash::MessageDigest,
    pkcs5,
    symm::{Cipher, Crypter, Mode},
};

use super::{ReadAt, Source, Stat};

/// What an encrypted file starts with, unless it is a raw part of another file.
pub const CIPHER_MAGIC: &[u8; 8] = b"Salted__";

const SALT_LEN: usize = 8;
const CIPHER_BLOCK: u64 = 16;

/// The plain bytes of an encrypted file. Any offset can be read, because a block needs only the block before it.
pub struct Decrypted {
    stored: Arc<dyn ReadAt>,
    header_len: u64,
    key: pkcs5::KeyIvPair,
    pub len: u64,
}

impl Decrypted {
    /// Fails if the file's last block has no valid padding, as after a wrong passphrase. A file that `is_raw` lacks the magic.
    pub fn new(
        stored: Arc<dyn ReadAt>,
        stored_len: u64,
        passphrase: &str,
        is_raw: bool,
    ) -> io::Result<Self> {
        let invalid = || io::Error::other("it cannot be decrypted");
        let header = &mut [0; CIPHER_MAGIC.len() + SALT_LEN]
            [..if is_raw { SALT_LEN } else { CIPHER_MAGIC.len() + SALT_LEN }];
        let header_len = stored.read_at(header, 0)? as u64;
        let (magic, salt) = header.split_at(header.len() - SALT_LEN);
        let len = stored_len.saturating_sub(header_len);
        if !CIPHER_MAGIC.starts_with(magic) || len == 0 || !len.is_multiple_of(CIPHER_BLOCK) {
            return Err(invalid());
        }
        let key = pkcs5::bytes_to_key(
            Cipher::aes_256_cbc(),
            MessageDigest::sha1(),
            passphrase.as_bytes(),
            Some(salt),
            1,
        )?;
        let (padded, mut last) =
            (Self { stored, header_len, key, len }, [0; CIPHER_BLOCK as usize]);
        padded.read_at(&mut last, len - CIPHER_BLOCK)?;
        let padding = last[last.len() - 1];
        let has_padding = last.iter().rev().take_while(|&&byte| byte == padding).count()
            >= padding.into()
            && padding > 0;
        has_padding.then(|| Self { len: len - u64::from(padding), ..padded }).ok_or_else(invalid)
    }
}

impl ReadAt for Decrypted {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if len == 0 {
            return Ok(0);
        }
        // Decrypting the block before with a wrong IV spoils only that block.
        let start = (offset / CIPHER_BLOCK).saturating_sub(1) * CIPHER_BLOCK;
        let mut stored =
            vec![0; ((offset + len as u64).next_multiple_of(CIPHER_BLOCK) - start) as usize];
        if self.stored.read_at(&mut stored, self.header_len + start)? < stored.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut crypter = Crypter::new(
            Cipher::aes_256_cbc(),
            Mode::Decrypt,
            &self.key.key,
            self.key.iv.as_deref(),
        )?;
        let mut plain = vec![0; stored.len() + CIPHER_BLOCK as usize];
        crypter.pad(false);
        crypter.update(&stored, &mut plain)?;
        buffer[..len].copy_from_slice(&plain[(offset - start) as usize..][..len]);
        Ok(len)
    }
}

/// A folder whose files are all encrypted with one passphrase.
pub struct EncryptedFolder {
    pub stored: Arc<dyn Source>,
    pub passphrase: String,
}

impl EncryptedFolder {
    fn decrypt(&self, path: &str) -> io::Result<Decrypted> {
        Decrypted::new(
            self.stored.open(path)?,
            self.stored.stat(path)?.len,
            &self.passphrase,
            false,
        )
    }
}

impl Source for EncryptedFolder {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.stored.list(folder)
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        let stat = self.stored.stat(path)?;
        Ok(Stat { len: self.decrypt(path).map_or(stat.len, |file| file.len), ..stat })
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(self.decrypt(path)?))
    }

    fn link_target(&self, _: &str) -> Option<String> {
        None
    }

    fn describe(&self, path: &str) -> String {
        self.stored.describe(path)
    }
}
