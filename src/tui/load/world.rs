//! The open input, with whatever is worth keeping from one screen to the next.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
};

use crate::{
    access::shared::rows::Schema,
    analysis::{
        inspect::{BlockRange, Target},
        schemas::{Overrides, Schemas},
        undo, wal,
        wal::{Bounds, Conditions},
    },
    base::{
        progress::Progress,
        types::{BlockNumber, Fork},
    },
    cluster::{Input, Relation, Selected, Selection},
    datadir::JobError,
    tui::place::{Mark, Place, Rel},
    wal::WalRequest,
};

type Describe = dyn Fn(&Selection, &Input) -> Result<Overrides, JobError> + Send + Sync;

/// What the command line names.
pub struct Origin {
    pub input: Input<'static>,
    pub relation: Option<OsString>,
    pub block: Option<BlockNumber>,
    /// Whether the copy was pruned on purpose.
    pub is_partial: bool,
    /// Gives what the user said of that relation's columns.
    pub describe: Box<Describe>,
}

pub struct World {
    pub origin: Arc<Origin>,
    /// With a journal of its own.
    pub input: Input<'static>,
    /// Of every relation.
    pub selection: Selection,
    named: Option<Selected>,
    by_name: HashMap<Rel, Selected>,
    overrides: Overrides,
    /// By whether they read the TOAST table.
    schemas: Mutex<HashMap<(Rel, bool), Arc<Schema>>>,
    wal: OnceLock<wal::Subject>,
    undo: OnceLock<undo::UndoScope>,
}

impl World {
    pub fn open(
        origin: &Arc<Origin>,
        reads_rows: bool,
        progress: &dyn Progress,
    ) -> Result<Self, JobError> {
        let mut input = Input { journal: Arc::default(), reads_rows, ..origin.input.clone() };
        let mut selection =
            Input { progress, ..input.clone() }.select(origin.relation.as_slice())?;
        let named =
            origin.relation.as_ref().map(|typed| selection.single(typed).cloned()).transpose()?;
        let overrides = (origin.describe)(&selection, &input)?;
        // A file may have led to its cluster, or away from that of $PGDATA.
        (input.pgdata, input.default_pgdata) =
            (selection.cluster.as_ref().map(|cluster| cluster.path.clone()), None);

        let all = selection.databases.iter().flat_map(|database| &database.relations);
        selection.relations = all.map(Selected::among_all).collect();
        let mut by_name: HashMap<_, _> = selection
            .relations
            .iter()
            .map(|selected| (Rel::of(&selected.relation), selected.clone()))
            .collect();
        if let Some(named) = &named
            && by_name.insert(Rel::of(&named.relation), named.clone()).is_none()
        {
            selection.relations.push(named.clone());
        }
        Ok(Self {
            origin: origin.clone(),
            input,
            selection,
            named,
            by_name,
            overrides,
            schemas: Mutex::default(),
            wal: OnceLock::new(),
            undo: OnceLock::new(),
        })
    }

    /// Where the command line asks to be, unless that is the top.
    pub fn start(&self) -> Result<Option<Place>, JobError> {
        let Some(named) = &self.named else { return Ok(None) };
        let (rel, fork) =
            (Rel::of(&named.relation), named.file.as_ref().map_or(Fork::Main, |file| file.fork));
        let Some(block) = self.origin.block else { return Ok(Some(rel.map(fork))) };
        Target::of(named, Some(fork), Some(BlockRange::only(block)))?;
        Ok(Some(Place::Page { rel, fork, block, mark: Mark::Nothing }))
    }

    /// Beside the cluster, what is being read.
    pub fn named_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.origin.relation.iter().map(PathBuf::from)
    }

    pub fn knows(&self, rel: &Rel) -> bool {
        self.by_name.contains_key(rel)
    }

    /// Any other name is read as the command line would read it.
    pub fn selected(&self, rel: &Rel) -> Result<Selected, JobError> {
        if let Some(selected) = self.by_name.get(rel) {
            return Ok(selected.clone());
        }
        let typed = OsString::from(&*rel.0);
        let relations = self.input.find(&self.selection, std::slice::from_ref(&typed))?;
        Selection { cluster: None, databases: Vec::new(), relations }.single(&typed).cloned()
    }

    /// Without TOAST, a page's values are there at once, whatever they point at.
    pub fn schema(&self, relation: &Relation, with_toast: bool) -> Result<Arc<Schema>, JobError> {
        let key = (Rel::of(relation), with_toast);
        if let Some(schema) = self.schemas.lock().expect("no holder panics").get(&key) {
            return Ok(schema.clone());
        }
        let is_named = self.named.as_ref().is_some_and(|named| Rel::of(&named.relation) == key.0);
        let overrides = if is_named { &self.overrides } else { &Overrides::default() };
        let mut schema =
            Schemas::read(&self.selection, [relation].into_iter(), overrides).of(relation)?;
        schema.toast.take_if(|_| !with_toast);
        Ok(self
            .schemas
            .lock()
            .expect("no holder panics")
            .entry(key)
            .or_insert(schema.into())
            .clone())
    }

    pub fn wal(&self) -> Result<&wal::Subject, JobError> {
        once(&self.wal, || {
            wal::Subject::open(
                &self.input,
                WalRequest::default(),
                &Bounds::default(),
                Conditions::default(),
                true,
            )
        })
    }

    pub fn undo(&self) -> Result<&undo::UndoScope, JobError> {
        once(&self.undo, || undo::UndoScope::open(&self.input, None))
    }
}

fn once<T>(cell: &OnceLock<T>, open: impl FnOnce() -> Result<T, JobError>) -> Result<&T, JobError> {
    match cell.get() {
        Some(opened) => Ok(opened),
        None => open().map(|opened| cell.get_or_init(|| opened)),
    }
}
