//! GNU long names and pax records, which come before a member's header and override its fields.

/// The limit for one sparse map. A relation segment in which every other 512 bytes are a hole needs
/// half as many.
pub const MAX_NUMBERS: usize = 4 << 20;

/// What the extension headers that were read so far say about the next member.
#[derive(Default)]
pub struct TarExtensions {
    /// Whether an extension header was read, so that a member must follow.
    pub is_pending: bool,
    pub path: Option<Vec<u8>>,
    pub link_target: Option<Vec<u8>>,
    pub size: Option<u64>,
    /// The names in a folder of a listed-incremental archive.
    pub dumpdir: Option<Vec<u8>>,
    /// Whether the member is continued from an earlier volume.
    pub is_continued: bool,
    pub sparse: PaxSparse,
}

/// The `GNU.sparse` records.
#[derive(Default)]
pub struct PaxSparse {
    /// The file's real name. In sparse formats 0.1 and 1.0, the header has a made-up name.
    pub path: Option<Vec<u8>>,
    /// The file's length including its holes. Every sparse format has this record.
    pub len: Option<u64>,
    /// The sparse format's major version. In 1, the map precedes the member's data. In 0, the map
    /// is in `numbers`.
    pub major: u64,
    /// An offset and a length for each stretch of data.
    pub numbers: Vec<u64>,
}

impl PaxSparse {
    /// Whether any `GNU.sparse` record was read.
    pub fn is_present(&self) -> bool {
        self.len.is_some() || self.path.is_some() || self.major > 0 || !self.numbers.is_empty()
    }
}

/// Parses an unsigned decimal number in ASCII.
pub fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

impl TarExtensions {
    /// Reads records of the form `LENGTH KEY=VALUE\n`. `None` if one is malformed.
    ///
    /// The tar library is not used here, because it splits at newlines, which a value may contain.
    pub fn add_pax(&mut self, mut records: &[u8]) -> Option<()> {
        while records.first().is_some_and(|&byte| byte != 0) {
            let space = memchr::memchr(b' ', records)?;
            let (record, rest) = records.split_at_checked(decimal(&records[..space])? as usize)?;
            let record = record.get(space + 1..)?.strip_suffix(b"\n")?;
            let equals = memchr::memchr(b'=', record)?;
            self.set(&record[..equals], &record[equals + 1..])?;
            records = rest;
        }
        records.iter().all(|&byte| byte == 0).then_some(())
    }

    fn set(&mut self, key: &[u8], value: &[u8]) -> Option<()> {
        let sparse = &mut self.sparse;
        match key {
            _ if value.is_empty() => {}
            b"path" => self.path = Some(value.into()),
            b"linkpath" => self.link_target = Some(value.into()),
            b"size" => self.size = Some(decimal(value)?),
            b"GNU.dumpdir" => self.dumpdir = Some(value.into()),
            b"GNU.volume.filename" => self.is_continued = true,
            b"GNU.sparse.name" => sparse.path = Some(value.into()),
            b"GNU.sparse.size" | b"GNU.sparse.realsize" => sparse.len = Some(decimal(value)?),
            b"GNU.sparse.major" => sparse.major = decimal(value)?,
            b"GNU.sparse.offset" | b"GNU.sparse.numbytes" | b"GNU.sparse.map" => {
                for digits in value.split(|&byte| byte == b',') {
                    sparse.numbers.push(decimal(digits)?);
                    (sparse.numbers.len() <= MAX_NUMBERS).then_some(())?;
                }
            }
            _ => {}
        }
        Some(())
    }
}
