//! The catalogs at a past moment, if VACUUM FULL has rewritten them since.
//!
//! The WAL has the pages of the old file that changed. Every row on its other pages was still there at
//! the rewrite, which logged all of the new file.

use std::sync::Arc;

use super::{
    Catalog, RelationFolder, mapped::read_filenode_map, rows::ClassRow, scan::CatalogRows,
};
use crate::{
    base::types::Oid,
    cluster::{Logs, Relation},
    recovery::RewindDoubt,
};

/// `catalog`, with its `rewritten` file if it needs that. `folder` is the path of its folder.
pub fn with_rewritten(relation: Relation, catalog: Catalog, folder: &str) -> Relation {
    Relation { rewritten: rewritten(&relation, catalog, folder).map(Box::new), ..relation }
}

fn rewritten(relation: &Relation, catalog: Catalog, folder: &str) -> Option<Relation> {
    let RewindDoubt::FileRemoved { removal, .. } = relation.rewind_doubt()? else { return None };
    let past = &relation.logs.wal.replay()?.view.as_ref()?.past;
    let (directory, storage, logs) =
        Logs::in_past(past, removal.end_lsn, relation.journal()).ok()?;
    let (logs, dialect) = (&Arc::new(logs), directory.dialect);
    let folder = RelationFolder::list(&*storage.source, folder.into()).ok()?;
    let (map, _) = read_filenode_map(&folder, &storage, logs, dialect);
    let database = relation.identity.database.as_deref();
    let open =
        |catalog, filenode: Oid| folder.catalog(&storage, logs, database, catalog, |_| filenode);
    let in_pg_class = || {
        let pg_class = open(Catalog::CLASS, *map.get(&Catalog::CLASS.oid)?);
        let pg_class = with_rewritten(pg_class, Catalog::CLASS, &folder.path);
        let is_own = |class: &ClassRow| class.oid == catalog.oid;
        Some(CatalogRows::read_where(&pg_class, dialect, is_own).get(catalog.oid)?.relfilenode)
    };
    let filenode = map.get(&catalog.oid).copied().or_else(in_pg_class)?;
    Some(Relation { children: Vec::new(), ..open(catalog, filenode) })
}
