//! What the extension members before a header say of its member: GNU's long names, and pax records.

/// In one map. A relation segment in which every other 512 bytes are a hole has half as many.
pub const MAX_NUMBERS: usize = 4 << 20;

#[derive(Default)]
pub struct Extensions {
    /// Whether any was read, so that a member must follow.
    pub is_pending: bool,
    pub path: Option<Vec<u8>>,
    pub link_target: Option<Vec<u8>>,
    pub size: Option<u64>,
    /// The names in a folder of a listed-incremental archive.
    pub dumpdir: Option<Vec<u8>>,
    /// Whether the member goes on from an earlier volume.
    pub is_continued: bool,
    pub sparse: PaxSparse,
}

/// The `GNU.sparse` records.
#[derive(Default)]
pub struct PaxSparse {
    /// In forms 0.1 and 1.0, where the header has a made-up name.
    pub path: Option<Vec<u8>>,
    /// Of the file with its holes. Every form has it.
    pub len: Option<u64>,
    /// 1 if the map comes before the member's data. Otherwise it is in `numbers`.
    pub major: u64,
    /// An offset and a length for each stretch of data.
    pub numbers: Vec<u64>,
}

impl PaxSparse {
    pub fn is_present(&self) -> bool {
        self.len.is_some() || self.path.is_some() || self.major > 0 || !self.numbers.is_empty()
    }
}

pub fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

impl Extensions {
    /// Reads records of the form `LENGTH KEY=VALUE\n`. `None` if one is malformed.
    ///
    /// The tar library splits them at newlines, which a value may hold.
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
