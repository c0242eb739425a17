//! A bounded cache of the pages of one transaction log.

use std::{
    collections::HashSet,
    io,
    sync::{Arc, Mutex},
};

use crate::{
    base::finding::{Defect, Finding},
    cluster::Storage,
    format::{
        page::{BLOCK_SIZE, PageBytes},
        slru::SlruFolder,
    },
};

/// 8 MB for each log. In `pg_xact`, that covers 33 million transactions.
const SHARED_PAGES: usize = 1024;
const THREAD_PAGES: usize = 16;

/// A page's number, and its bytes unless it could not be read.
type CachedPage = Option<(u64, Option<Arc<PageBytes>>)>;

/// One of the server's SLRU folders, such as `pg_xact`, with a page cache that all threads share.
pub struct Slru {
    storage: Arc<Storage>,
    folder: SlruFolder,
    cache: Mutex<Vec<CachedPage>>,
    /// The paths of the segment files for which `report_once` has reported a finding.
    reported: Mutex<HashSet<String>>,
}

impl Slru {
    /// Nothing is read yet.
    pub fn new(storage: &Arc<Storage>, folder: SlruFolder) -> Self {
        Self {
            storage: storage.clone(),
            folder,
            cache: Mutex::new(vec![None; SHARED_PAGES]),
            reported: Mutex::default(),
        }
    }

    /// Reports a finding for the segment file that holds page `number`, at most once for each file.
    /// `make` gets the file's path.
    pub fn report_once(&self, number: u64, make: fn(String) -> Finding) {
        let (path, _) = self.folder.locate(number);
        if self.reported.lock().expect("no holder panics").insert(path.clone()) {
            self.storage.journal.report(make(self.storage.source.describe(&path)));
        }
    }

    fn page(&self, number: u64, should_exist: bool) -> Option<Arc<PageBytes>> {
        let mut cache = self.cache.lock().expect("no holder panics");
        match &mut cache[number as usize % SHARED_PAGES] {
            Some((cached, page)) if *cached == number => page.clone(),
            slot => slot.insert((number, self.load(number, should_exist))).1.clone(),
        }
    }

    fn load(&self, number: u64, should_exist: bool) -> Option<Arc<PageBytes>> {
        let (path, offset) = self.folder.locate(number);
        let mut page = [0; BLOCK_SIZE];
        let (path, problem) = match self
            .storage
            .source
            .open(&path)
            .and_then(|file| file.read_at(&mut page, offset))
        {
            Ok(BLOCK_SIZE) => return Some(Arc::new(page)),
            Ok(_) => (path, "is too short"),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                self.storage.report(&path, Defect::from_io(&error));
                return None;
            }
            Err(_) if self.storage.source.exists(self.folder.path) => (path, "is missing"),
            Err(_) => (self.folder.path.into(), "is missing"),
        };
        if should_exist {
            let path = self.storage.source.describe(&path);
            self.storage.journal.note(format!(
                "{path} {problem}, so only hint bits and the WAL tell how its transactions ended."
            ));
        }
        None
    }
}

/// One thread's cache of recent pages of an [`Slru`], which it can read without a lock.
pub struct SlruCursor<'a> {
    slru: Option<&'a Slru>,
    pages: [CachedPage; THREAD_PAGES],
}

impl<'a> SlruCursor<'a> {
    /// Without an `slru`, every page is missing.
    pub fn new(slru: Option<&'a Slru>) -> Self {
        Self { slru, pages: Default::default() }
    }

    /// A page of the log, or `None` if it cannot be read. If a missing page `should_exist`, the
    /// journal gets a note.
    pub fn page(&mut self, number: u64, should_exist: bool) -> Option<&PageBytes> {
        let slot = &mut self.pages[number as usize % THREAD_PAGES];
        if slot.as_ref().is_none_or(|(cached, _)| *cached != number) {
            *slot = Some((number, self.slru?.page(number, should_exist)));
        }
        slot.as_ref()?.1.as_deref()
    }
}
