//! The tree of names in an archive.

use std::collections::BTreeMap;

use crate::{base::sort::Sort, format::file_name::FileName};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Linux's `PATH_MAX`. A longer name cannot be unpacked, and the folders above it would fill memory.
pub const MAX_PATH_LEN: usize = 4096;

/// Where a member's data is in the archive, and the file's length once it is unpacked.
#[derive(Clone, Copy, Debug)]
pub struct MemberData {
    /// The offset in a zip, or in the decompressed tar. It identifies the file.
    pub offset: u64,
    pub len: u64,
}

/// What a path in an archive names. A hard link is stored as the file that it links to.
#[derive(Clone, Debug)]
pub enum ArchiveMember {
    File(MemberData),
    Folder,
    Link(String),
}

/// The members of an archive by path. Each path is in the form that [`normalize`] returns.
#[derive(Default)]
pub struct MemberTree(BTreeMap<String, ArchiveMember>);

/// Removes `.`, `..` and extra slashes from a path. The result never leads out of the archive.
pub fn normalize(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Splits a path at its last slash. The parent is empty if there is no slash.
pub fn parent_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Parses the name of a relation file. `None` unless it is in `global` or in a database's folder.
pub fn relation_file(path: &str) -> Option<FileName> {
    let (folder, name) = parent_and_name(path);
    let folder = parent_and_name(folder).1;
    FileName::parse(name).filter(|_| folder == "global" || folder.parse::<u32>().is_ok())
}

impl MemberTree {
    /// Adds or replaces a member. It also adds the folders above it, which an archive need not
    /// list.
    pub fn insert(&mut self, path: String, member: ArchiveMember) {
        let mut folder = path.as_str();
        while !folder.is_empty() {
            folder = parent_and_name(folder).0;
            if self.0.contains_key(folder) {
                break;
            }
            self.0.insert(folder.into(), ArchiveMember::Folder);
        }
        self.0.insert(path, member);
    }

    /// Whether no member has been added.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The member at exactly this path, without following links.
    pub fn get(&self, path: &str) -> Option<&ArchiveMember> {
        self.0.get(path)
    }

    /// Follows symbolic links, which can only lead to other members. Returns the final path too.
    pub fn resolve(&self, path: &str) -> Option<(String, &ArchiveMember)> {
        let mut path = normalize(path);
        for _ in 0..MAX_LINKS {
            if let Some(member @ (ArchiveMember::File(_) | ArchiveMember::Folder)) =
                self.0.get(&path)
            {
                return Some((path, member));
            }
            let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
            let (end, target) =
                ends.find_map(|end| Some((end, self.link_target(&path[..end])?)))?;
            let base = if target.starts_with('/') { "" } else { parent_and_name(&path[..end]).0 };
            path = normalize(&format!("{base}/{target}{}", &path[end..]));
        }
        None
    }

    /// The target of the symbolic link at `path`, or `None` if there is no link.
    pub fn link_target(&self, path: &str) -> Option<String> {
        match self.0.get(path)? {
            ArchiveMember::Link(target) => Some(target.clone()),
            _ => None,
        }
    }

    /// The names directly in `folder`, in sorted order.
    pub fn children(&self, folder: &str) -> Vec<String> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let below =
            self.0.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        below.filter(|name| !name.is_empty() && !name.contains('/')).map(String::from).collect()
    }

    /// The folders that contain a name that `is_wanted` accepts, shallowest first.
    pub fn folders_with(&self, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        let places = self.0.keys().map(|path| parent_and_name(path));
        let mut folders: Vec<String> =
            places.filter(|(_, name)| is_wanted(name)).map(|(folder, _)| folder.into()).collect();
        folders
            .order_by_cached_key(|folder| (folder.split_terminator('/').count(), folder.clone()));
        folders.dedup();
        folders
    }
}
