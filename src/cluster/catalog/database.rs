//! The relations of one database, and their files.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{
    DatabaseEntry, Folder, family,
    rows::{
        AmRow, CatalogName, ClassRow, IndexRow, InheritsRow, NamedRow, PG_AM, PG_CLASS, PG_INDEX,
        PG_INHERITS, PG_NAMESPACE, Row,
    },
    scan::{Certainty, Rows},
    shared::tablespace_path,
};
use crate::{
    cluster::{Absence, Cluster, Engine, IndexFacts, Kind, Persistence, Relation},
    datum::Encoding,
    format::{file_name::FileStem, filenode_map::FilenodeMap},
    source::join,
    types::{Fork, Identity, Oid},
};

/// The built-in access methods: the OID of each, and of its handler function.
const BUILT_IN: [(u32, u32, Engine); 7] = [
    (2, 3, Engine::Heap),
    (403, 330, Engine::Btree),
    (405, 331, Engine::Hash),
    (783, 332, Engine::Gist),
    (2742, 333, Engine::Gin),
    (4000, 334, Engine::SpGist),
    (3580, 335, Engine::Brin),
];

const ZHEAP_AM: Oid = Oid(8193);

/// The catalogs that are found through `pg_class`.
const SECONDARY: [CatalogName; 4] = [PG_NAMESPACE, PG_AM, PG_INDEX, PG_INHERITS];

pub struct Database {
    /// `None` for the catalogs that all databases share.
    pub entry: Option<DatabaseEntry>,
    /// Where `pg_class` is not whole, this includes the files that it does not claim.
    pub relations: Vec<Arc<Relation>>,
    /// Whether `pg_class` was read whole.
    pub is_complete: bool,
    pub(super) folders: Vec<Arc<Folder>>,
    pub pg_class: Option<Relation>,
}

impl Database {
    /// Reads these databases. The shared catalogs come last, as one more.
    pub fn read_all(cluster: &Cluster, entries: &[&DatabaseEntry]) -> Vec<Self> {
        // In stages, so that a compressed archive is passed over once for each.
        let prefetch = |catalogs: Vec<Relation>| {
            let paths: Vec<_> = catalogs
                .into_iter()
                .flat_map(|catalog| catalog.files)
                .map(|file| file.path)
                .collect();
            cluster.context.source.prefetch(&paths);
        };
        let sites: Vec<_> = entries.par_iter().map(|entry| Site::survey(cluster, entry)).collect();
        prefetch(sites.iter().map(Site::pg_class).collect());
        let classes: Vec<_> =
            sites.par_iter().map(|site| Rows::read(&site.pg_class(), cluster.dialect)).collect();
        prefetch(
            sites
                .iter()
                .zip(&classes)
                .flat_map(|(site, classes)| SECONDARY.map(|name| site.catalog(name, classes)))
                .collect(),
        );
        let catalogs: Vec<_> = sites
            .into_par_iter()
            .zip(classes)
            .map(|(site, classes)| Catalogs::read(site, classes))
            .collect();

        let mut databases: Vec<_> =
            catalogs.par_iter().map(|catalogs| catalogs.database(false)).collect();
        let witness =
            catalogs.iter().find(|catalogs| catalogs.classes.is_complete).or(catalogs.first());
        databases.extend(witness.map(|catalogs| catalogs.database(true)));
        databases
    }

    /// `None` for the shared catalogs.
    pub fn oid(&self) -> Option<Oid> {
        self.entry.as_ref().map(|entry| entry.oid)
    }

    pub(super) fn catalog(&self, name: CatalogName) -> Option<&Relation> {
        let mut all = self.relations.iter().map(|relation| &**relation);
        all.find(|relation| relation.identity.oid == Some(name.1))
    }

    /// The current rows of a catalog. There are none if it is missing.
    pub(super) fn rows<R: Row>(
        &self,
        name: CatalogName,
        is_wanted: impl Fn(&R) -> bool,
    ) -> impl Iterator<Item = R> {
        let read = |catalog: &Relation| {
            Some(Rows::read_where(catalog, catalog.context.dialect?, is_wanted))
        };
        self.catalog(name)
            .and_then(read)
            .into_iter()
            .flat_map(|rows| rows.current.into_values().map(|(row, _)| row))
    }

    /// The files that a whole `pg_class` does not claim, as relations without names.
    pub fn unclaimed_relations(&self, cluster: &Cluster) -> Vec<Relation> {
        let unclaimed = self.unclaimed().into_iter();
        unclaimed.map(|(folder, stem)| folder.relation(&cluster.context, stem)).collect()
    }

    /// The sets of files that none of the relations has.
    pub(super) fn unclaimed(&self) -> Vec<(&Folder, FileStem)> {
        let claimed: HashSet<_> =
            self.relations.iter().filter_map(|relation| relation.path.as_deref()).collect();
        let all = self
            .folders
            .iter()
            .flat_map(|folder| folder.relations.keys().map(move |&stem| (&**folder, stem)));
        all.filter(|(folder, stem)| {
            !claimed.contains(join(&folder.path, &stem.to_string()).as_str())
        })
        .collect()
    }
}

/// A database's folders, before any catalog in them is read.
struct Site<'a> {
    cluster: &'a Cluster,
    entry: &'a DatabaseEntry,
    /// By tablespace.
    folders: HashMap<Oid, Arc<Folder>>,
    filenode_map: FilenodeMap,
}

impl<'a> Site<'a> {
    fn survey(cluster: &'a Cluster, entry: &'a DatabaseEntry) -> Self {
        let context = &cluster.context;
        let others = cluster.shared.tablespaces.values().filter(|tablespace| {
            tablespace.holds_databases() && tablespace.oid != entry.tablespace
        });
        let mut folders: HashMap<_, _> = others
            .map(|tablespace| {
                (
                    tablespace.oid,
                    Arc::new(Folder::list_or_empty(context, tablespace.folder_of(entry.oid))),
                )
            })
            .collect();
        let home = Folder::list_or_empty(context, entry.path.clone());
        let filenode_map = if home.is_empty() {
            FilenodeMap::new()
        } else {
            home.filenode_map(context, cluster.dialect)
        };
        folders.insert(entry.tablespace, Arc::new(home));
        Self { cluster, entry, folders, filenode_map }
    }

    fn catalog_in(&self, name: CatalogName, filenode: Option<Oid>) -> Relation {
        self.folders[&self.entry.tablespace].catalog(
            &self.cluster.context,
            self.entry.name.as_deref(),
            name,
            filenode,
        )
    }

    fn pg_class(&self) -> Relation {
        self.catalog_in(PG_CLASS, self.filenode_map.get(&PG_CLASS.1).copied())
    }

    fn catalog(&self, name: CatalogName, classes: &Rows<ClassRow>) -> Relation {
        self.catalog_in(name, classes.get(name.1).map(|class| self.filenode(class)))
    }

    fn filenode(&self, class: &ClassRow) -> Oid {
        let map =
            if class.relisshared { &self.cluster.shared.filenode_map } else { &self.filenode_map };
        class.relfilenode.valid().or(map.get(&class.oid).copied()).unwrap_or(class.oid)
    }
}

struct Catalogs<'a> {
    site: Site<'a>,
    encoding: Encoding,
    classes: Rows<ClassRow>,
    namespaces: Rows<NamedRow>,
    access_methods: Rows<AmRow>,
    indexes: Rows<IndexRow>,
    inherits: Rows<InheritsRow>,
}

impl<'a> Catalogs<'a> {
    fn read(site: Site<'a>, classes: Rows<ClassRow>) -> Self {
        let (dialect, journal) = (site.cluster.dialect, &site.cluster.context.journal);
        let [pg_namespace, pg_am, pg_index, pg_inherits] =
            SECONDARY.map(|name| site.catalog(name, &classes));
        let needs = [
            (&site.pg_class(), "files go by their paths"),
            (&pg_namespace, "schemas are unknown"),
            (&pg_index, "indexes are not listed under their tables"),
            (&pg_inherits, "partitions are not listed under their parents"),
        ];
        let is_listed = !site.folders[&site.entry.tablespace].is_unreadable;
        for (catalog, loss) in
            needs.into_iter().filter(|(catalog, _)| is_listed && !catalog.has_fork(Fork::Main))
        {
            journal.note(format!(
                "{} ({}) is missing, so {loss}.",
                catalog.label(),
                catalog.describe_path()
            ));
            if classes.current.is_empty() {
                break;
            }
        }
        Self {
            encoding: site.entry.encoding.unwrap_or_default(),
            namespaces: Rows::read(&pg_namespace, dialect),
            access_methods: Rows::read(&pg_am, dialect),
            indexes: Rows::read(&pg_index, dialect),
            inherits: Rows::read(&pg_inherits, dialect),
            classes,
            site,
        }
    }

    /// The database's own relations, or the shared ones as it lists them.
    fn database(&self, shared: bool) -> Database {
        let describe = |(&oid, (class, certainty)): (_, &(ClassRow, Certainty))| {
            // Boxed, since the map moves its values about.
            let relation = (class.relisshared == shared).then(|| Box::new(self.relation(class)))?;
            // When the transaction logs cannot say whether a table was dropped, its file can.
            let is_there = *certainty == Certainty::Certain
                || !relation.files.is_empty()
                || !relation.has_storage()
                || relation.is_system();
            is_there.then_some((oid, relation))
        };
        let relations: Vec<_> = self.classes.current.par_iter().filter_map(describe).collect();
        let mut relations = HashMap::from_iter(relations);
        self.explain_absences(&mut relations);
        let cluster = self.site.cluster;
        let mut database = Database {
            entry: (!shared).then(|| self.site.entry.clone()),
            relations: family::link(relations, &self.parents()),
            // A sound pg_class lists itself.
            is_complete: self.classes.is_complete && self.classes.get(PG_CLASS.1).is_some(),
            folders: if shared {
                vec![cluster.shared.global.clone()]
            } else {
                self.site.folders.values().cloned().collect()
            },
            pg_class: (!shared).then(|| self.site.pg_class()),
        };
        database.folders.sort_by(|a, b| a.path.cmp(&b.path));
        if !database.is_complete {
            let identity = Identity {
                database: self.site.entry.name.clone().filter(|_| !shared),
                ..Identity::default()
            };
            let nameless = |(folder, stem): (&Folder, _)| {
                Arc::new(Relation {
                    identity: identity.clone(),
                    ..folder.relation(&cluster.context, stem)
                })
            };
            let nameless: Vec<_> = database.unclaimed().into_iter().map(nameless).collect();
            database.relations.extend(nameless);
        }
        database
    }

    fn explain_absences(&self, relations: &mut HashMap<Oid, Box<Relation>>) {
        let is_absent =
            |relation: &Relation| relation.has_storage() && !relation.has_fork(Fork::Main);
        let is_pruned =
            relations.values().any(|relation| relation.is_system() && is_absent(relation));
        for (&oid, relation) in relations.iter_mut().filter(|(_, relation)| is_absent(relation)) {
            let tablespace = self
                .classes
                .get(oid)
                .and_then(|class| class.reltablespace.valid())
                .unwrap_or(self.site.entry.tablespace);
            let is_present = self
                .site
                .cluster
                .shared
                .tablespaces
                .get(&tablespace)
                .is_some_and(|tablespace| tablespace.is_present);
            relation.absence = Some(match self.site.folders.get(&tablespace) {
                Some(folder) if folder.is_unreadable => Absence::FolderUnreadable,
                _ if !is_present => Absence::TablespaceAbsent,
                _ if relation.persistence != Some(Persistence::Permanent) => Absence::NotKept,
                _ if is_pruned => Absence::PrunedCopy,
                _ => Absence::Lost,
            });
        }
    }

    fn parents(&self) -> HashMap<Oid, Oid> {
        let is_partition = |oid| self.classes.get(oid).is_some_and(|class| class.relispartition);
        let partitions = self
            .inherits
            .iter()
            .filter(|row| is_partition(row.inhrelid))
            .map(|row| (row.inhrelid, row.inhparent));
        let toasts =
            self.classes.iter().filter_map(|class| Some((class.reltoastrelid.valid()?, class.oid)));
        // Last, so that a partition of an index goes under its own table.
        let indexes = self.indexes.iter().map(|row| (row.indexrelid, row.indrelid));
        partitions.chain(toasts).chain(indexes).collect()
    }

    fn relation(&self, class: &ClassRow) -> Relation {
        let Site { cluster, entry, .. } = self.site;
        let schema =
            self.namespaces.get(class.relnamespace).map(|row| self.encoding.decode(&row.name));
        let tablespace = class.reltablespace.valid().unwrap_or(entry.tablespace);
        let files = match class.relkind.has_storage() {
            true => self.files(class, tablespace, schema.as_deref()),
            false => Relation {
                path: None,
                ..Relation::anonymous(&cluster.context, String::new(), Vec::new())
            },
        };
        let (am, engine) = self.access_method(class);
        Relation {
            identity: Identity {
                database: entry.name.clone().filter(|_| !class.relisshared),
                schema,
                name: Some(self.encoding.decode(&class.relname)),
                oid: Some(class.oid),
            },
            database_oid: Some(entry.oid).filter(|_| !class.relisshared),
            kind: Some(class.relkind),
            persistence: Some(class.relpersistence),
            am,
            engine,
            tablespace: cluster
                .shared
                .tablespaces
                .get(&tablespace)
                .and_then(|tablespace| tablespace.name.clone()),
            natts: Some(class.relnatts.into()),
            fillfactor: class.fillfactor(),
            options: class.table_options(),
            statistics: class.statistics,
            index: self.indexes.get(class.oid).map(|row| IndexFacts {
                deduplicate_items: class.deduplicates_items(),
                ..row.facts.clone()
            }),
            ..files
        }
    }

    fn files(&self, class: &ClassRow, tablespace: Oid, schema: Option<&str>) -> Relation {
        let Site { cluster, entry, folders, .. } = &self.site;
        let folder =
            if class.relisshared { Some(&cluster.shared.global) } else { folders.get(&tablespace) };
        let mut stem = FileStem { filenode: self.site.filenode(class), backend: None };
        if class.relpersistence == Persistence::Temporary {
            // Its schema is pg_temp_N or pg_toast_temp_N, and its files start with tN.
            stem.backend = schema.and_then(|schema| schema.rsplit('_').next()?.parse().ok());
        }
        match folder {
            Some(folder) => folder.relation(&cluster.context, stem),
            None => {
                let folder =
                    join(&tablespace_path(tablespace, cluster.dialect), &entry.oid.to_string());
                Relation::from_names(&cluster.context, &folder, stem, &[])
            }
        }
    }

    fn access_method(&self, class: &ClassRow) -> (Option<String>, Option<Engine>) {
        let row = self.access_methods.get(class.relam);
        let is_it = |&(oid, handler, _): &(u32, u32, Engine)| {
            row.map_or(class.relam.0 == oid, |row| row.amhandler.0 == handler)
        };
        let is_zheap = self.site.cluster.dialect.is_zheap()
            && row
                .zip(self.access_methods.get(ZHEAP_AM))
                .map_or(class.relam == ZHEAP_AM, |(row, zheap)| row.amhandler == zheap.amhandler);
        let engine = BUILT_IN
            .into_iter()
            .find(is_it)
            .map(|(.., engine)| engine)
            .or(is_zheap.then_some(Engine::Zheap));
        // An extension's OIDs differ from database to database.
        let engine = engine.or(row.filter(|row| row.named.name == b"bloom").map(|_| Engine::Bloom));
        let name = row
            .map(|row| self.encoding.decode(&row.named.name))
            .or(engine.map(|engine| engine.to_string()));
        // A sequence is stored as heap, though its catalog row names no access method.
        (name, engine.or((class.relkind == Kind::Sequence).then_some(Engine::Heap)))
    }
}
