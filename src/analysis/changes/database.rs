//! One database while its changes are gone through: its catalogs, and which of its tables are wanted.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::options::ChangesOptions;
use crate::{
    access::{
        AccessMethod, HEAP, TableMethod,
        shared::rows::{Schema, ToastTable},
    },
    base::{
        finding::Journal,
        types::{Identity, Locator, Lsn, Oid},
    },
    cluster::{
        Catalog, Cluster, Database, DatabaseEntry, Pattern, TableDefinition, TrackedDatabase,
    },
    datadir::JobError,
    datum::Printer,
    recovery::WalPast,
};

/// A table as it was defined at some of its changes.
pub struct ChangedTable {
    pub definition: TableDefinition,
    /// Its qualified name, as people read it.
    pub label: String,
    pub schema: Schema,
    /// Its definition at the end of the WAL. Only for an undo script, and `None` if it was dropped.
    pub present: Option<TableDefinition>,
}

impl ChangedTable {
    /// Its access method.
    pub fn method(&self) -> &'static dyn TableMethod {
        method_of(&self.definition)
    }
}

fn method_of(table: &TableDefinition) -> &'static dyn TableMethod {
    AccessMethod::of(table.engine).table().unwrap_or(HEAP)
}

/// The relations that the user named.
pub struct TableFilter {
    /// Each argument as it was typed, the ways to read it, and whether some relation has matched it.
    arguments: Vec<(String, Vec<Pattern>, bool)>,
}

impl TableFilter {
    /// A filter that no relation has passed yet.
    pub fn new(options: &ChangesOptions) -> Self {
        let argument = |text: &String| (text.clone(), Pattern::readings(text), false);
        Self { arguments: options.relations.iter().map(argument).collect() }
    }

    /// Whether the user named any relation.
    pub fn is_active(&self) -> bool {
        !self.arguments.is_empty()
    }

    /// Whether some argument names the relation.
    pub fn matches(&mut self, name: &Identity) -> bool {
        let mut is_wanted = false;
        for (text, readings, has_matched) in &mut self.arguments {
            let is_named = readings.iter().any(|pattern| pattern.matches(name))
                || name.oid.is_some_and(|oid| text.parse() == Ok(oid.0));
            (*has_matched, is_wanted) = (*has_matched || is_named, is_wanted || is_named);
        }
        is_wanted
    }

    /// The first argument that no relation has matched.
    pub fn unmatched(&self) -> Option<&str> {
        self.arguments.iter().find(|(.., has_matched)| !has_matched).map(|(text, ..)| text.as_str())
    }
}

/// A cluster at one moment of the WAL. What is missing from it is reported only for its catalogs.
pub struct QuietCluster {
    pub cluster: Cluster,
    past: Arc<WalPast>,
    moment: Lsn,
}

impl QuietCluster {
    /// The cluster after the records that end at or before `lsn`.
    pub fn at(past: &Arc<WalPast>, lsn: Lsn) -> Result<Self, JobError> {
        Cluster::in_past(past, lsn, &Arc::default()).map(|cluster| Self {
            cluster,
            past: past.clone(),
            moment: lsn,
        })
    }

    /// Reads a database's catalogs, and reports damage to them to `journal`.
    pub fn track(&self, entry: &DatabaseEntry, journal: &Journal) -> Option<TrackedDatabase> {
        let database = Database::read_all(&self.cluster, &[entry]).into_iter().next()?;
        database.require(Catalog::CLASS, "the changes to its tables cannot be shown");
        database.require(Catalog::ATTRIBUTE, "the changes to its tables cannot be shown");
        let tracked = TrackedDatabase::read(&database, &self.past, self.moment);
        journal.report_all(self.cluster.journal().take_findings());
        tracked
    }
}

/// A database whose changes are shown.
pub struct FollowedDatabase {
    pub catalogs: TrackedDatabase,
    /// Its catalogs at the end of the WAL, if names or an undo script need them.
    pub present: Option<TrackedDatabase>,
    /// The moment of its first change. The TOAST values that the WAL lacks were all there then.
    pub first: QuietCluster,
    /// The relations that have had a name that the user gave.
    pub named: HashSet<Oid>,
    /// Each with the version of the catalogs that it is from.
    tables: HashMap<Oid, (u64, Arc<ChangedTable>)>,
    toasts: HashMap<Oid, (Locator, Arc<ToastTable>)>,
}

impl FollowedDatabase {
    /// A database from the moment `first` on.
    pub fn new(
        catalogs: TrackedDatabase,
        present: Option<TrackedDatabase>,
        first: QuietCluster,
    ) -> Self {
        let (named, tables, toasts) = Default::default();
        Self { catalogs, present, first, named, tables, toasts }
    }

    /// Whether the user named the table, or one of its ancestors.
    pub fn is_wanted(&mut self, oid: Oid, filter: &mut TableFilter) -> bool {
        if !filter.is_active() || self.named.contains(&oid) {
            return true;
        }
        let mut is_named = false;
        for catalogs in [&self.catalogs].into_iter().chain(&self.present) {
            for table in catalogs.with_ancestors(oid) {
                is_named |= catalogs.name_of(table).is_some_and(|name| filter.matches(&name));
            }
        }
        self.named.extend(is_named.then_some(oid));
        is_named
    }

    /// The table as it is defined now. `None` if there is no such relation.
    pub fn table(&mut self, oid: Oid, past: &Arc<WalPast>) -> Option<Arc<ChangedTable>> {
        let version = self.catalogs.version;
        if let Some((_, table)) = self.tables.get(&oid).filter(|(known, _)| *known == version) {
            return Some(table.clone());
        }
        let definition = self.catalogs.definition(oid)?;
        let printer = Printer { encoding: definition.encoding, dialect: Some(past.disk.dialect) };
        let schema = Schema {
            is_whole: definition.is_whole,
            toast: definition.toast_file.map(|file| self.toast(&definition, file, past)),
            ..Schema::new(definition.attributes.clone(), printer)
        };
        let present = self.present.as_ref().and_then(|present| present.definition(oid));
        let label = definition.identity.qualified().unwrap_or_default();
        let table = Arc::new(ChangedTable { definition, label, schema, present });
        self.tables.insert(oid, (version, table.clone()));
        Some(table)
    }

    fn toast(
        &mut self,
        definition: &TableDefinition,
        file: Locator,
        past: &Arc<WalPast>,
    ) -> Arc<ToastTable> {
        let table = &definition.identity;
        let oid = table.oid.unwrap_or_default();
        if let Some((_, toast)) = self.toasts.get(&oid).filter(|(known, _)| *known == file) {
            return toast.clone();
        }
        let (schema, name) = (Some("pg_toast".into()), Some(format!("pg_toast_{oid}")));
        let identity = Identity { schema, name, oid: None, ..table.clone() };
        let toast = method_of(definition)
            .toast(Arc::new(self.first.cluster.file_as_relation(file, identity)))
            .with_chunks_of(past.clone());
        self.toasts.entry(oid).insert_entry((file, Arc::new(toast))).get().1.clone()
    }

    /// Forgets a table that was dropped.
    pub fn forget(&mut self, oid: Oid) {
        self.tables.remove(&oid);
        self.toasts.remove(&oid);
    }
}
