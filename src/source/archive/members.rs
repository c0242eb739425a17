//! The tree of names in an archive.

use std::collections::BTreeMap;

use crate::format::file_name::FileName;

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Linux's `PATH_MAX`. A longer name cannot be unpacked, and the folders above it would fill memory.
pub const MAX_PATH_LEN: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Content {
    /// Where it starts in a zip, or in a tar once that is decompressed. No two files share one.
    pub offset: u64,
    pub len: u64,
}

#[derive(Clone, Debug)]
pub enum Member {
    File(Content),
    Folder,
    Link(String),
}

/// By path, without `.`, or a slash at either end.
#[derive(Default)]
pub struct Members(BTreeMap<String, Member>);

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

pub fn parent_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// What a member's name says, if the member lies where a relation's file would.
pub fn relation_file(path: &str) -> Option<FileName> {
    let (folder, name) = parent_and_name(path);
    let folder = parent_and_name(folder).1;
    FileName::parse(name).filter(|_| folder == "global" || folder.parse::<u32>().is_ok())
}

impl Members {
    /// Also adds the folders above, which an archive need not list.
    pub fn insert(&mut self, path: String, member: Member) {
        let mut folder = path.as_str();
        while !folder.is_empty() {
            folder = parent_and_name(folder).0;
            if self.0.contains_key(folder) {
                break;
            }
            self.0.insert(folder.into(), Member::Folder);
        }
        self.0.insert(path, member);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, path: &str) -> Option<&Member> {
        self.0.get(path)
    }

    /// Follows symbolic links, which can only lead to other members.
    pub fn resolve(&self, path: &str) -> Option<(String, &Member)> {
        let mut path = normalize(path);
        for _ in 0..MOST_LINKS {
            if let Some(member @ (Member::File(_) | Member::Folder)) = self.0.get(&path) {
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

    pub fn link_target(&self, path: &str) -> Option<String> {
        match self.0.get(path)? {
            Member::Link(target) => Some(target.clone()),
            _ => None,
        }
    }

    pub fn children(&self, folder: &str) -> Vec<String> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let below =
            self.0.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        below.filter(|name| !name.is_empty() && !name.contains('/')).map(String::from).collect()
    }

    /// The folders that have a member of such a name, shallowest first.
    pub fn folders_with(&self, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        let places = self.0.keys().map(|path| parent_and_name(path));
        let mut folders: Vec<String> =
            places.filter(|(_, name)| is_wanted(name)).map(|(folder, _)| folder.into()).collect();
        folders.sort_by_cached_key(|folder| (folder.split_terminator('/').count(), folder.clone()));
        folders.dedup();
        folders
    }
}
