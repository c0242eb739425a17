//! Partition keys and bounds. A table whose partitioning cannot be written becomes one plain table, which
//! takes all its rows.

use super::restorer::Restorer;
use crate::{
    base::types::{Oid, sql::identifier},
    cluster::RelationKind,
    format::node_tree::TreeValue,
};

/// How a table is partitioned.
pub(super) struct Partitioning {
    /// The PARTITION BY clause.
    pub key: String,
    /// Each partition with its bounds.
    partitions: Vec<(Oid, String)>,
}

impl Restorer<'_> {
    /// `None` for a table that is not partitioned, or that the script does not partition.
    pub(super) fn partitioning(&mut self, table: Oid) -> Option<Partitioning> {
        let relation = self
            .database
            .relation(table)
            .filter(|own| own.kind == Some(RelationKind::PartitionedTable))?;
        let is_table =
            |kind| matches!(kind, Some(RelationKind::Table | RelationKind::PartitionedTable));
        let partitions =
            relation.children.iter().filter(|child| is_table(child.kind)).map(|child| {
                let oid = child.identity.oid.filter(|&oid| self.stored_columns(oid).is_some())?;
                Some((
                    oid,
                    self.bounds(&TreeValue::parse(
                        self.records.one("pg_class", oid)?.get("relpartbound")?,
                    )?)?,
                ))
            });
        let partitions = partitions.collect::<Option<_>>();
        let partitioning = partitions.and_then(|partitions| {
            Some(Partitioning { key: self.partition_key(table)?, partitions })
        });
        if partitioning.is_none() {
            let descendants = relation.with_descendants().into_iter().skip(1);
            descendants
                .filter(|one| is_table(one.kind))
                .flat_map(|one| one.identity.oid)
                .for_each(|oid| self.omit_partition(oid));
            self.omit(
                "partitions of tables, which become plain tables",
                self.label(("pg_class", table)),
            );
        }
        partitioning
    }

    /// Lists a partition that the script does not make, with what it had of its own.
    fn omit_partition(&mut self, oid: Oid) {
        let (records, object) = (self.records, ("pg_class", oid));
        self.omit("partitions, with their defaults and grants", self.label(object));
        self.omit_parts_of(oid);
        let indexes = records.of("pg_index", oid).iter().map(|index| index.oid("indexrelid"));
        for index in indexes.filter(|&index| records.of("pg_inherits", index).is_empty()) {
            self.omit(
                "keys and indexes of partitions that are not included",
                self.label(("pg_class", index)),
            );
        }
        for key in records
            .of("pg_constraint", oid)
            .iter()
            .filter(|row| row.text("contype") == "f" && row.oid("conparentid").valid().is_none())
        {
            self.omit_part(
                "keys and indexes of partitions that are not included",
                key.text("conname"),
                object,
            );
        }
    }

    /// Makes the partitions of a table. Each keeps the order of its own columns.
    pub(super) fn add_partitions(&mut self, table: &str, partitioning: Partitioning) {
        for (oid, bounds) in partitioning.partitions {
            if let Some(name) =
                self.require_table(oid).and_then(|()| self.sql_name(("pg_class", oid)))
            {
                self.add(format!("ALTER TABLE ONLY {table} ATTACH PARTITION {name} {bounds}"));
            }
        }
    }

    fn partition_key(&mut self, table: Oid) -> Option<String> {
        let row = self.records.one("pg_partitioned_table", table)?;
        let strategies = [("h", "HASH"), ("l", "LIST"), ("r", "RANGE")];
        let (_, strategy) =
            strategies.into_iter().find(|(letter, _)| *letter == row.text("partstrat"))?;
        let classes = row.oids("partclass").into_iter().zip(row.oids("partcollation"));
        let parts = row.numbers("partattrs").into_iter().zip(classes).map(
            |(attnum, (class, collation))| {
                self.key_column((table, attnum), class, collation, false)
            },
        );
        Some(format!(
            " PARTITION BY {strategy} ({})",
            parts.collect::<Option<Vec<_>>>()?.join(", ")
        ))
    }

    /// A column of a partition key or of an index, with its collation and its operator class where these are
    /// not the usual ones. `None` for an expression, and for a column that is loaded as bytes.
    pub(super) fn key_column(
        &mut self,
        (table, attnum): (Oid, i64),
        class: Oid,
        collation: Oid,
        names_class: bool,
    ) -> Option<String> {
        let (column, row) =
            (self.records.column(table, attnum)?, self.records.one("pg_opclass", class)?);
        self.types.get(&column.oid("atttypid")).filter(|type_| type_.undecoded_part().is_none())?;
        let name = self.provided(("pg_opclass", class))?;
        let is_usual =
            row.is("opcdefault") && row.oid("opcintype") == column.oid("atttypid") && !names_class;
        let collate = self.collate(collation, column.oid("attcollation"));
        Some(
            identifier(column.text("attname"))
                + &collate
                + &if is_usual { String::new() } else { format!(" {name}") },
        )
    }

    /// The clause for a `PartitionBoundSpec`.
    fn bounds(&self, spec: &TreeValue) -> Option<String> {
        let list = |name| {
            let value = |datum: &TreeValue| match datum.word::<i8>("kind") {
                Some(-1) => Some("MINVALUE".into()),
                Some(1) => Some("MAXVALUE".into()),
                _ => self.constant(datum.field("value").unwrap_or(datum)),
            };
            Some(
                spec.field(name)?
                    .members()
                    .iter()
                    .map(value)
                    .collect::<Option<Vec<_>>>()?
                    .join(", "),
            )
        };
        Some(match spec.word("strategy")? {
            _ if spec.word("is_default")? => "DEFAULT".into(),
            'h' => format!(
                "FOR VALUES WITH (MODULUS {}, REMAINDER {})",
                spec.word::<u32>("modulus")?,
                spec.word::<u32>("remainder")?
            ),
            'l' => format!("FOR VALUES IN ({})", list("listdatums")?),
            _ => {
                format!("FOR VALUES FROM ({}) TO ({})", list("lowerdatums")?, list("upperdatums")?)
            }
        })
    }
}
