//! The statements for indexes on plain columns, and for the constraints that have an index.

use std::collections::BTreeMap;

use super::{
    records::CatalogRecord,
    restorer::{Restorer, clause, listed, options},
};
use crate::base::types::{Oid, sql::identifier};

/// The bits of `indoption`.
const DESCENDING: i64 = 1;
const NULLS_FIRST: i64 = 2;

/// The words that say when a constraint is checked.
pub(super) fn deferral(constraint: &CatalogRecord) -> String {
    [
        clause(constraint.is("condeferrable"), " DEFERRABLE"),
        clause(constraint.is("condeferred"), " INITIALLY DEFERRED"),
    ]
    .concat()
}

impl Restorer<'_> {
    /// Adds the indexes of a table alone, without those of its partitions.
    pub(super) fn add_indexes(&mut self, table: Oid) {
        let is_partitioned = self.records.one("pg_partitioned_table", table).is_some();
        let indexes =
            self.records.of("pg_index", table).iter().map(|index| (index.oid("indexrelid"), index));
        for (oid, index) in indexes.collect::<BTreeMap<_, _>>() {
            let kind = match () {
                _ if index.get("indexprs").or(index.get("indpred")).is_some() => {
                    "partial and expression indexes"
                }
                // A partitioned index is invalid until all its partitions have theirs.
                _ if !index.is("indisvalid") && !is_partitioned => "invalid indexes",
                _ if self.add_index(table, oid, index).is_none() => {
                    "indexes that need something that is not included"
                }
                _ => continue,
            };
            self.omit(kind, self.label(("pg_class", oid)));
        }
    }

    fn add_index(&mut self, table: Oid, oid: Oid, index: &CatalogRecord) -> Option<()> {
        let (object, class) = (("pg_class", oid), self.records.one("pg_class", oid)?);
        let (table_name, name) =
            (self.sql_name(("pg_class", table))?, identifier(class.text("relname")));
        self.require_provided(("pg_am", class.oid("relam")))?;
        let method = identifier(self.records.one("pg_am", class.oid("relam"))?.text("amname"));
        let attnums = index.numbers("indkey");
        let (key, included) = attnums.split_at_checked(index.number("indnkeyatts") as usize)?;
        let parts = (0..key.len())
            .map(|nth| self.index_column(table, index, nth))
            .collect::<Option<Vec<_>>>()?;
        let include = clause(
            !included.is_empty(),
            &format!(" INCLUDE ({})", self.column_list(table, included)?),
        )
        .to_owned();
        let (nulls, with) = (
            clause(index.is("indnullsnotdistinct"), " NULLS NOT DISTINCT"),
            listed(" WITH", &options(class, "reloptions", "")),
        );

        let is_own = |row: &&CatalogRecord| {
            row.oid("conindid") == oid && ["p", "u", "x"].contains(&row.text("contype"))
        };
        let constraint = self.records.of("pg_constraint", table).iter().find(is_own);
        let statement = match constraint {
            None => {
                let unique = clause(index.is("indisunique"), "UNIQUE ");
                format!(
                    "CREATE {unique}INDEX {name} ON ONLY {table_name} USING {method} ({}){include}{nulls}{with}",
                    parts.join(", ")
                )
            }
            Some(row) => {
                let columns = self.column_list(table, key)?
                    + clause(row.is("conperiod"), " WITHOUT OVERLAPS");
                let definition = match row.text("contype") {
                    "p" => format!("PRIMARY KEY ({columns})"),
                    "u" => format!("UNIQUE{nulls} ({columns})"),
                    _ => format!("EXCLUDE USING {method} ({})", self.with_operators(parts, row)?),
                };
                format!(
                    "ALTER TABLE ONLY {table_name} ADD CONSTRAINT {name} {definition}{include}{with}{}",
                    deferral(row)
                )
            }
        };
        let later = [
            Some(statement),
            index
                .is("indisclustered")
                .then(|| format!("ALTER TABLE {table_name} CLUSTER ON {name}")),
            self.comment(object, 0, &format!("INDEX {}", self.sql_name(object)?)),
            constraint.and_then(|row| self.constraint_comment(row, &table_name)),
        ];
        later.into_iter().flatten().for_each(|statement| self.attempt(statement));
        if class.oid("reltablespace").valid().is_some() {
            self.omit("tablespaces of tables and indexes", self.label(object));
        }
        self.is_made.insert(object, true);
        Some(())
    }

    /// The statement for the comment on a constraint of `table`.
    pub(super) fn constraint_comment(&self, row: &CatalogRecord, table: &str) -> Option<String> {
        let target = format!("CONSTRAINT {} ON {table}", identifier(row.text("conname")));
        self.comment(("pg_constraint", row.oid("oid")), 0, &target)
    }

    fn index_column(&mut self, table: Oid, index: &CatalogRecord, nth: usize) -> Option<String> {
        let own = self.records.column(index.oid("indexrelid"), nth as i64 + 1);
        let class_options = own.map(|own| options(own, "attoptions", "")).unwrap_or_default();
        let (class, collation) =
            (*index.oids("indclass").get(nth)?, *index.oids("indcollation").get(nth)?);
        let column = self.key_column(
            (table, *index.numbers("indkey").get(nth)?),
            class,
            collation,
            !class_options.is_empty(),
        )?;
        let order = match index.numbers("indoption").get(nth)? & (DESCENDING | NULLS_FIRST) {
            0 => "",
            DESCENDING => " DESC NULLS LAST",
            NULLS_FIRST => " NULLS FIRST",
            _ => " DESC",
        };
        Some(column + &listed("", &class_options) + order)
    }

    /// The columns of an exclusion constraint, each with its operator.
    fn with_operators(&mut self, parts: Vec<String>, constraint: &CatalogRecord) -> Option<String> {
        let pairs = parts.into_iter().zip(constraint.oids("conexclop")).map(|(part, operator)| {
            self.require_provided(("pg_operator", operator))?;
            let (schema, symbol) = self.name_parts(("pg_operator", operator))?;
            let is_symbol = symbol.chars().all(|c| "+-*/<>=~!@#%^&|`?".contains(c));
            is_symbol.then(|| format!("{part} WITH OPERATOR({}.{symbol})", identifier(schema)))
        });
        Some(pairs.collect::<Option<Vec<_>>>()?.join(", "))
    }

    /// Makes the indexes of a partition parts of its parent's indexes.
    pub(super) fn attach_indexes(&mut self, partition: Oid) {
        let indexes = self.records.of("pg_index", partition).iter();
        for link in
            indexes.flat_map(|index| self.records.of("pg_inherits", index.oid("indexrelid")))
        {
            let name = |column| {
                Some(("pg_class", link.oid(column)))
                    .filter(|one| self.is_made.contains_key(one))
                    .and_then(|one| self.sql_name(one))
            };
            if let Some((whole, part)) = name("inhparent").zip(name("inhrelid")) {
                self.attempt(format!("ALTER INDEX {whole} ATTACH PARTITION {part}"));
            }
        }
    }
}
