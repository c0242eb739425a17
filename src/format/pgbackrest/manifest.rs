//! `backup.manifest`: where a pgBackRest backup keeps each file of the cluster.

use serde::{Deserialize, de::IgnoredAny};

use super::info::InfoFile;
use crate::{
    base::finding::{Defect, defect},
    format::backup::{FileChecksum, HashKind, is_plain_path},
};

/// `bi` counts in this unit.
const BLOCK_UNIT: u64 = 8192;

/// One line of the section `target:file`.
#[derive(Deserialize)]
struct FileLine<'a> {
    size: u64,
    #[serde(rename = "repo-size")]
    repo_size: Option<u64>,
    checksum: Option<&'a str>,
    rck: Option<&'a str>,
    reference: Option<&'a str>,
    bni: Option<u64>,
    bno: Option<u64>,
    bi: Option<u64>,
    bic: Option<usize>,
    bim: Option<u64>,
}

#[derive(Deserialize)]
struct LinkLine {
    destination: String,
}

/// One file of the cluster, and where the repository has it.
pub struct BackedUpFile {
    /// Such as `pg_data/global/pg_control` or `pg_tblspc/16384/PG_17_202406281/5/16385`.
    pub name: String,
    pub size: u64,
    pub checksum: Option<FileChecksum>,
    /// The length and the checksum of its bytes in the repository.
    pub stored_len: u64,
    pub stored_checksum: Option<FileChecksum>,
    /// The backup that has those bytes, as an index into [`BackrestManifest::references`].
    pub reference: usize,
    /// The number of the bundle that has them, and their offset. `None` if they are a file of their own.
    pub bundle: Option<(u64, u64)>,
    /// `None` unless it is stored in blocks.
    pub blocks: Option<BlockLayout>,
}

/// How a file is stored in a block incremental backup. Its map is at the end of its stored bytes.
#[derive(Clone, Copy)]
pub struct BlockLayout {
    pub block_len: u64,
    pub checksum_len: usize,
    pub map_len: u64,
}

/// What is needed to read one backup.
pub struct BackrestManifest {
    pub label: String,
    /// The backups that hold its files, the oldest first. It is one of them.
    pub references: Vec<String>,
    /// `none`, `gz`, `bz2`, `lz4` or `zst`.
    pub compress_type: String,
    /// Whether a file in a bundle lacks the headers of its compression and its cipher.
    pub has_raw_bundles: bool,
    pub passphrase: Option<String>,
    pub files: Vec<BackedUpFile>,
    pub folders: Vec<String>,
    /// Each link's name, and where it pointed on the server.
    pub links: Vec<(String, String)>,
}

impl BackrestManifest {
    /// Fails if the file is damaged, or has a name that could lead outside the repository.
    pub fn read(file: &[u8]) -> Result<Self, Defect> {
        let info = InfoFile::read(file)?;
        let label: String = info.value("backup", "backup-label").unwrap_or_default();
        let listed: String = info.value("backup", "backup-reference").unwrap_or_default();
        let mut references: Vec<_> = listed.split_terminator(',').map(String::from).collect();
        let mut files = Vec::new();
        for (name, line) in info.section::<FileLine>("target:file")? {
            let holder = line.reference.unwrap_or(&label);
            let reference = references.iter().position(|own| own == holder).unwrap_or_else(|| {
                references.push(holder.into());
                references.len() - 1
            });
            let sha1 = |hex| FileChecksum::from_hex(HashKind::Sha1, hex);
            let blocks = line.bim.filter(|&len| len > 0).map(|map_len| BlockLayout {
                block_len: line.bi.unwrap_or(0).saturating_mul(BLOCK_UNIT),
                checksum_len: line.bic.unwrap_or(6),
                map_len,
            });
            files.push(BackedUpFile {
                name: name.into(),
                size: line.size,
                checksum: line.checksum.and_then(sha1),
                stored_len: line.repo_size.unwrap_or(line.size),
                stored_checksum: line.rck.and_then(sha1),
                reference,
                bundle: line.bni.map(|number| (number, line.bno.unwrap_or(0))),
                blocks,
            });
        }
        let is_compressed = info.value("backup:option", "option-compress") == Some(true);
        let compress_type = info
            .value("backup:option", "option-compress-type")
            .unwrap_or(if is_compressed { "gz" } else { "none" });
        let manifest = Self {
            compress_type: compress_type.into(),
            has_raw_bundles: info.value("backup", "backup-bundle-raw") == Some(true),
            passphrase: info.inner_passphrase(),
            folders: info
                .section::<IgnoredAny>("target:path")?
                .into_iter()
                .map(|(name, _)| name.into())
                .collect(),
            links: info
                .section::<LinkLine>("target:link")?
                .into_iter()
                .map(|(name, link)| (name.into(), link.destination))
                .collect(),
            label,
            references,
            files,
        };
        let names = manifest
            .files
            .iter()
            .map(|file| &file.name)
            .chain(&manifest.folders)
            .chain(&manifest.references);
        let outward = names
            .chain([&manifest.label, &manifest.compress_type])
            .find(|name| !is_plain_path(name));
        let defect = outward.map(|name| {
            defect!(ManifestMismatch, "the path {name:?} leads outside the repository")
        });
        defect.map_or(Ok(manifest), Err)
    }

    /// The path in the stanza's folder of the file that has the bytes of `file`.
    pub fn holder_of(&self, file: &BackedUpFile) -> String {
        self.holder_in(
            file,
            &self.references[file.reference],
            file.bundle.map(|(number, _)| number),
        )
    }

    /// The same for those bytes of `file` that the backup `label` has.
    pub fn holder_in(&self, file: &BackedUpFile, label: &str, bundle: Option<u64>) -> String {
        match (bundle, file.blocks, &*self.compress_type) {
            (Some(number), ..) => format!("{label}/bundle/{number}"),
            (None, Some(_), _) => format!("{label}/{}.pgbi", file.name),
            (None, None, "none") => format!("{label}/{}", file.name),
            (None, None, ending) => format!("{label}/{}.{ending}", file.name),
        }
    }
}

/// The path in the data directory for a name in a manifest.
pub fn path_in_cluster(name: &str) -> &str {
    name.strip_prefix("pg_data").map_or(name, |rest| rest.trim_start_matches('/'))
}
