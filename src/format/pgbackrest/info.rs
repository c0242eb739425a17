//! The form that `backup.info`, `archive.info` and `backup.manifest` share: INI with JSON values and a checksum.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use crate::base::finding::{Defect, defect};

/// The only format since pgBackRest 1.00.
const REPOSITORY_FORMAT: u32 = 5;

/// A file whose checksum is right.
pub struct InfoFile<'a> {
    /// Each line's section, key and value.
    lines: Vec<[&'a str; 3]>,
}

impl<'a> InfoFile<'a> {
    /// `file` must be decrypted.
    pub fn read(file: &'a [u8]) -> Result<Self, Defect> {
        let text =
            str::from_utf8(file).map_err(|_| defect!(ManifestMismatch, "the file is not text"))?;
        let (mut section, mut lines) = ("", Vec::new());
        for (nth, line) in text.lines().enumerate().filter(|(_, line)| !line.is_empty()) {
            if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                section = name;
                continue;
            }
            // A key is a path, which may have a `=` too.
            let mut splits =
                line.match_indices('=').take(64).map(|(at, _)| (&line[..at], &line[at + 1..]));
            let (key, value) = (splits
                .find(|(_, value)| serde_json::from_str::<IgnoredAny>(value).is_ok()))
            .ok_or_else(|| {
                defect!(ManifestMismatch, "line {} is not a key with a JSON value", nth + 1)
            })?;
            lines.push([section, key, value]);
        }
        let info = Self { lines };
        // A fuzzer cannot make the checksum right.
        let is_unchanged = info.value("backrest", "backrest-checksum") == Some(info.checksum());
        if !is_unchanged && !cfg!(fuzzing) {
            return Err(defect!(ManifestMismatch, "the file does not match its own checksum"));
        }
        match info.value("backrest", "backrest-format") {
            Some(REPOSITORY_FORMAT) => Ok(info),
            other => Err(defect!(
                ManifestMismatch,
                "the repository has format {}, and only format {REPOSITORY_FORMAT} is supported",
                other.unwrap_or(0)
            )),
        }
    }

    /// The SHA-1 of all the other lines, written as one JSON object of sections.
    fn checksum(&self) -> String {
        let mut hasher = openssl::sha::Sha1::new();
        let mut last = None;
        for &[section, key, value] in
            self.lines.iter().filter(|[_, key, _]| *key != "backrest-checksum")
        {
            let opening = match last.replace(section) {
                Some(same) if same == section => ",".into(),
                Some(_) => format!("}},\"{section}\":{{"),
                None => format!("{{\"{section}\":{{"),
            };
            let key = serde_json::to_string(key).expect("it is a string");
            [&opening, &key, ":", value]
                .into_iter()
                .for_each(|part| hasher.update(part.as_bytes()));
        }
        hasher.update(b"}}");
        const_hex::encode(hasher.finish())
    }

    /// One value. `None` if it is missing, or of another type.
    pub fn value<T: Deserialize<'a>>(&self, section: &str, key: &str) -> Option<T> {
        let [.., value] = self.lines.iter().find(|line| line[..2] == [section, key])?;
        serde_json::from_str(value).ok()
    }

    /// All the keys of a section, with their values.
    pub fn section<T: Deserialize<'a>>(&self, section: &str) -> Result<Vec<(&'a str, T)>, Defect> {
        let read = |&[_, key, value]: &[&'a str; 3]| match serde_json::from_str(value) {
            Ok(value) => Ok((key, value)),
            Err(cause) => {
                Err(defect!(ManifestMismatch, "the entry {key:?} cannot be read: {cause}"))
            }
        };
        self.lines.iter().filter(|[own, ..]| *own == section).map(read).collect()
    }

    /// The passphrase of the files that this file describes. `None` unless the repository is encrypted.
    pub fn inner_passphrase(&self) -> Option<String> {
        self.value("cipher", "cipher-pass")
    }

    /// The clusters that the stanza has had, by their `db-id`. An upgrade adds one.
    pub fn history(&self) -> Result<BTreeMap<u32, StanzaCluster>, Defect> {
        Ok(self
            .section("db:history")?
            .into_iter()
            .filter_map(|(id, cluster)| Some((id.parse().ok()?, cluster)))
            .collect())
    }
}

/// One entry of the section `db:history`.
#[derive(Clone, Deserialize, PartialEq)]
pub struct StanzaCluster {
    #[serde(rename = "db-version")]
    pub version: String,
    #[serde(rename = "db-system-id", alias = "db-id")]
    pub system_identifier: u64,
}

/// One entry of the section `backup:current` in `backup.info`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct CurrentBackup {
    pub backup_prior: Option<String>,
    /// These three are missing if the server was stopped. Older releases leave out the LSNs.
    pub backup_archive_start: Option<String>,
    pub backup_lsn_start: Option<String>,
    pub backup_lsn_stop: Option<String>,
    pub backup_timestamp_stop: i64,
    pub db_id: u32,
}
