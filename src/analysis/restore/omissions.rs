//! Finds the objects that the restore script does not make, so that it can list them by name.

use super::{
    records::CatalogRecord,
    restorer::{ObjectId, Restorer},
};
use crate::{
    analysis::disk::PG_LARGEOBJECT,
    base::types::{Oid, Quoted},
};

/// The catalogs of objects that belong to a table, with the column of the name and the kind of object.
const OF_TABLES: [(&str, &str, &str); 5] = [
    ("pg_constraint", "conname", "check constraints"),
    ("pg_policy", "polname", "row security policies"),
    ("pg_rewrite", "rulename", "rules"),
    ("pg_statistic_ext", "stxname", "extended statistics"),
    ("pg_trigger", "tgname", "triggers"),
];

/// The catalogs of objects that are in a schema.
const IN_SCHEMAS: [(&str, &str); 11] = [
    ("pg_collation", "collations"),
    ("pg_conversion", "conversions"),
    ("pg_opclass", "operator classes"),
    ("pg_operator", "operators"),
    ("pg_opfamily", "operator families"),
    ("pg_proc", "functions, procedures and aggregates"),
    ("pg_ts_config", "text search configurations"),
    ("pg_ts_dict", "text search dictionaries"),
    ("pg_ts_parser", "text search parsers"),
    ("pg_ts_template", "text search templates"),
    ("pg_type", "types"),
];

/// The catalogs of objects that have only a name, with the column of that name.
const WITHOUT_SCHEMA: [(&str, &str, &str); 6] = [
    ("pg_am", "amname", "access methods"),
    ("pg_event_trigger", "evtname", "event triggers"),
    ("pg_foreign_data_wrapper", "fdwname", "foreign data wrappers"),
    ("pg_foreign_server", "srvname", "foreign servers, with their user mappings"),
    ("pg_language", "lanname", "languages"),
    ("pg_publication", "pubname", "publications"),
];

impl Restorer<'_> {
    /// Lists the checks, triggers and other objects of a table that the script makes.
    pub(super) fn omit_parts_of(&mut self, table: Oid) {
        let object = ("pg_class", table);
        for (catalog, name, kind) in OF_TABLES {
            let is_listed = |row: &&CatalogRecord| match catalog {
                "pg_constraint" => row.text("contype") == "c" && row.is("conislocal"),
                "pg_rewrite" => row.text(name) != "_RETURN",
                "pg_trigger" => !row.is("tgisinternal") && row.oid("tgparentid").valid().is_none(),
                _ => true,
            };
            for row in self.records.of(catalog, table).iter().filter(is_listed) {
                self.omit_part(kind, row.text(name), object);
            }
        }
    }

    /// Lists the columns of a table whose values are not loaded in their own type.
    pub(super) fn omit_types_of(&mut self, table: Oid) {
        for column in self.records.columns(table) {
            let type_ = self.types.get(&column.oid("atttypid"));
            let label = || {
                format!("{}.{}", self.label(("pg_class", table)), Quoted(column.text("attname")))
            };
            if let Some(part) = type_.and_then(|type_| type_.undecoded_part()) {
                self.omit(
                    "types of columns, whose values are bytea",
                    format!("{} ({})", label(), Quoted(&part.name)),
                );
            } else if let Some(part) =
                type_.and_then(|type_| type_.find(|part| part.has_no_input()))
            {
                self.omit(
                    "types of columns, whose values are text",
                    format!("{} ({})", label(), Quoted(&part.name)),
                );
            }
        }
    }

    /// Whether a user has made the object by itself, and not as a part of an extension or of another object.
    pub(super) fn is_users_own(&self, object: ObjectId) -> bool {
        let classid = self.records.oid_of(object.0);
        let is_part = |row: &CatalogRecord| {
            // A partitioned table depends on its own key in this way, and an identity's sequence on its column.
            let is_internal = row.text("deptype") == "i" && object.0 != "pg_class";
            Some(row.oid("classid")) == classid && (is_internal || row.text("deptype") == "e")
        };
        !self.is_servers_own(object) && !self.records.of("pg_depend", object.1).iter().any(is_part)
    }

    /// Lists the objects that belong to no table, and that the script does not make.
    pub(super) fn omit_other_objects(&mut self) {
        let records = self.records;
        let left_out = |restorer: &Self, catalog: &'static str| {
            let is_left_out = |oid| {
                restorer.is_made.get(&(catalog, oid)) != Some(&true)
                    && restorer.is_users_own((catalog, oid))
            };
            records.of_users(catalog).filter(|&(oid, _)| is_left_out(oid)).collect::<Vec<_>>()
        };
        for (catalog, kind) in IN_SCHEMAS {
            left_out(self, catalog)
                .into_iter()
                .for_each(|(oid, _)| self.omit(kind, self.label((catalog, oid))));
        }
        for (catalog, name, kind) in WITHOUT_SCHEMA {
            left_out(self, catalog)
                .into_iter()
                .for_each(|(_, row)| self.omit(kind, Quoted(row.text(name)).to_string()));
        }
        for (oid, class) in left_out(self, "pg_class") {
            match class.text("relkind") {
                "v" => self.omit("views", self.label(("pg_class", oid))),
                "f" => self.omit("foreign tables", self.label(("pg_class", oid))),
                _ => continue,
            }
            self.omit_parts_of(oid);
        }
        for (_, cast) in left_out(self, "pg_cast") {
            let [from, to] = ["castsource", "casttarget"]
                .map(|column| self.label(("pg_type", cast.oid(column))));
            self.omit("casts", format!("{from} to {to}"));
        }
        for (_, transform) in left_out(self, "pg_transform") {
            self.omit("transforms", self.label(("pg_type", transform.oid("trftype"))));
        }
        if records.of_users("pg_description").any(|(_, row)| row.oid("classoid") == PG_LARGEOBJECT)
        {
            self.omit("comments", "on large objects".into());
        }
        self.omit_other_grants();
        let database = self.database.oid().unwrap_or_default();
        for subscription in records.of("pg_subscription", database) {
            self.omit("subscriptions", Quoted(subscription.text("subname")).to_string());
        }
        for setting in
            records.of("pg_db_role_setting", database).iter().flat_map(|row| row.texts("setconfig"))
        {
            self.omit(
                "settings of the database",
                Quoted(setting.split('=').next().unwrap_or_default()).to_string(),
            );
        }
    }
}
