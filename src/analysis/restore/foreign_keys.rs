//! The statements for foreign keys. They follow all the data and all the indexes, so circles do no harm.

use std::collections::BTreeSet;

use super::{
    indexes::deferral,
    records::CatalogRecord,
    restorer::{Restorer, clause},
};
use crate::base::types::{Oid, sql::identifier};

fn action(event: &str, letter: &str) -> String {
    let actions = [("r", "RESTRICT"), ("c", "CASCADE"), ("n", "SET NULL"), ("d", "SET DEFAULT")];
    actions
        .into_iter()
        .find(|(own, _)| *own == letter)
        .map_or(String::new(), |(_, action)| format!(" ON {event} {action}"))
}

impl Restorer<'_> {
    /// Adds the foreign keys of a table. A partition gets those of its parent from the server.
    /// `exported` are the tables that get rows.
    pub(super) fn add_foreign_keys(&mut self, table: Oid, exported: &BTreeSet<Oid>) {
        let is_own = |row: &&CatalogRecord| {
            row.text("contype") == "f" && row.oid("conparentid").valid().is_none()
        };
        for row in self.records.of("pg_constraint", table).iter().filter(is_own) {
            if self.add_foreign_key(table, row, exported).is_none() {
                self.omit_part(
                    "foreign keys to tables that are not included",
                    row.text("conname"),
                    ("pg_class", table),
                );
            }
        }
    }

    fn add_foreign_key(
        &mut self,
        table: Oid,
        row: &CatalogRecord,
        exported: &BTreeSet<Oid>,
    ) -> Option<()> {
        let referenced = row.oid("confrelid");
        if !exported.contains(&referenced)
            || !self.is_made.contains_key(&("pg_class", row.oid("conindid")))
        {
            self.require_provided(("pg_class", referenced))?;
        }
        let columns = |table, column| {
            let attnums = row.numbers(column);
            let (last, others) = attnums.split_last()?;
            let period = clause(row.is("conperiod"), "PERIOD ");
            Some(format!(
                "{}{}{period}{}",
                self.column_list(table, others)?,
                clause(!others.is_empty(), ", "),
                self.column_list(table, &[*last])?
            ))
        };
        let (name, set_columns) =
            (self.sql_name(("pg_class", table))?, row.numbers("confdelsetcols"));
        let statement = [
            &format!("ALTER TABLE {name} ADD CONSTRAINT {}", identifier(row.text("conname"))),
            &format!(" FOREIGN KEY ({})", columns(table, "conkey")?),
            &format!(
                " REFERENCES {} ({})",
                self.sql_name(("pg_class", referenced))?,
                columns(referenced, "confkey")?
            ),
            clause(row.text("confmatchtype") == "f", " MATCH FULL"),
            &action("UPDATE", row.text("confupdtype")),
            &action("DELETE", row.text("confdeltype")),
            clause(
                !set_columns.is_empty(),
                &format!(" ({})", self.column_list(table, &set_columns)?),
            ),
            &deferral(row),
            clause(row.text("conenforced") == "f", " NOT ENFORCED"),
        ]
        .concat();
        self.add_checked(statement, row.is("convalidated"));
        self.constraint_comment(row, &name).into_iter().for_each(|comment| self.attempt(comment));
        Some(())
    }
}
