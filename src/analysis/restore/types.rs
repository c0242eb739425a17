//! The statements for collations and types.

use super::{
    records::CatalogRecord,
    restorer::{Restorer, clause},
};
use crate::{
    base::types::{
        Oid,
        sql::{identifier, literal},
    },
    datum::{TypeForm, type_name},
};

impl<'a> Restorer<'a> {
    /// Makes a collation, and returns its name.
    pub(super) fn collation(&mut self, oid: Oid) -> Option<String> {
        let object = ("pg_collation", oid);
        self.require(object, |restorer, row| {
            let locale = ["colllocale", "colliculocale", "collcollate"]
                .into_iter()
                .find_map(|name| row.get(name));
            let locale = literal(locale?);
            let mut parts = vec![match row.text("collprovider") {
                "c" => format!(
                    "provider = libc, lc_collate = {locale}, lc_ctype = {}",
                    literal(row.text("collctype"))
                ),
                "i" => format!("provider = icu, locale = {locale}"),
                "b" => format!("provider = builtin, locale = {locale}"),
                _ => return None,
            }];
            parts.extend((!row.is("collisdeterministic")).then(|| "deterministic = false".into()));
            parts
                .extend(row.get("collicurules").map(|rules| format!("rules = {}", literal(rules))));
            let name = restorer.name_in_schema(object)?;
            restorer.add(format!("CREATE COLLATION {name} ({})", parts.join(", ")));
            restorer.add_comment(object, &format!("COLLATION {name}"));
            Some(())
        })?;
        self.sql_name(object)
    }

    /// A COLLATE clause, unless `collation` is the `usual` one.
    pub(super) fn collate(&mut self, collation: Oid, usual: Oid) -> String {
        let name =
            collation.valid().filter(|&own| own != usual).and_then(|own| self.collation(own));
        name.map_or(String::new(), |name| format!(" COLLATE {name}"))
    }

    /// Makes the type in which exported values of `oid` are loaded, and returns its name and its collation
    /// in SQL. For a type that pgstrata cannot print, that is `bytea`.
    pub(super) fn loaded_type(&mut self, oid: Oid, typmod: i32, collation: Oid) -> Option<String> {
        let (type_, row) = (self.types.get(&oid)?.clone(), self.records.one("pg_type", oid)?);
        let element = if let TypeForm::Array(element) = &type_.form { element } else { &type_ };
        if !matches!(element.form, TypeForm::Unknown) {
            self.require_type(oid)?;
        }
        let collation =
            Some(collation).filter(|_| type_.undecoded_part().is_none()).unwrap_or_default();
        Some(type_name(&type_, typmod) + &self.collate(collation, row.oid("typcollation")))
    }

    /// A column or a field, without its constraints.
    pub(super) fn column_definition(&mut self, column: &CatalogRecord) -> Option<String> {
        let type_ = self.loaded_type(
            column.oid("atttypid"),
            column.number("atttypmod"),
            column.oid("attcollation"),
        )?;
        Some(format!("{} {type_}", identifier(column.text("attname"))))
    }

    /// Makes a type that a function takes or returns, and returns its name. `None` if the script cannot make it.
    pub(super) fn own_type(&mut self, oid: Oid) -> Option<String> {
        let row = self.records.one("pg_type", oid)?;
        if let Some(element) = self.element_of(row) {
            return Some(self.own_type(element)? + "[]");
        }
        // A view is not made, and its row type is made only for a table that needs it.
        let relation = self.records.one("pg_class", row.oid("typrelid"));
        let is_view = relation.is_some_and(|class| ["v", "f"].contains(&class.text("relkind")));
        if is_view {
            self.provided(("pg_class", row.oid("typrelid")))
        } else {
            self.require_type(oid).and_then(|()| self.sql_name(("pg_type", oid)))
        }
    }

    /// The type of the elements, if `row` is an array type.
    fn element_of(&self, row: &CatalogRecord) -> Option<Oid> {
        let element = self.records.one("pg_type", row.oid("typelem"))?;
        let is_array =
            element.oid("typarray") == row.oid("oid") && element.oid("typelem") != row.oid("oid");
        is_array.then(|| row.oid("typelem"))
    }

    /// Makes a type, after the types and functions that it needs.
    pub(super) fn require_type(&mut self, oid: Oid) -> Option<()> {
        let object = ("pg_type", oid);
        let row = self.records.one(object.0, oid)?;
        let relation = self.records.one("pg_class", row.oid("typrelid"));
        if relation.is_some_and(|class| ["r", "p", "m"].contains(&class.text("relkind"))) {
            return self.require_table(row.oid("typrelid"));
        }
        self.require(object, |restorer, row| {
            // These are made together with another type.
            if let Some(whole) = restorer.records.dependency(object, "i", "pg_type") {
                return restorer.require_type(whole.oid("refobjid"));
            }
            let (type_, name) =
                (restorer.types.get(&oid)?.clone(), restorer.name_in_schema(object)?);
            let (kind, definition) = match &type_.form {
                TypeForm::Enum(labels) => {
                    let label = |(_, label): &(_, Vec<u8>)| {
                        literal(&restorer.printer.encoding.decode(label))
                    };
                    (
                        "TYPE",
                        format!(
                            "ENUM ({})",
                            labels.iter().map(label).collect::<Vec<_>>().join(", ")
                        ),
                    )
                }
                TypeForm::Domain { .. } => ("DOMAIN", restorer.domain(row, &name)?),
                TypeForm::Range { .. } => ("TYPE", restorer.range(oid)?),
                TypeForm::Composite { .. } => {
                    let fields = restorer.records.columns(row.oid("typrelid")).into_iter();
                    let fields = fields
                        .map(|field| restorer.column_definition(field))
                        .collect::<Option<Vec<_>>>()?;
                    ("TYPE", format!("({})", fields.join(", ")))
                }
                _ => return None,
            };
            restorer.add(format!("CREATE {kind} {name} AS {definition}"));
            restorer.add_comment(object, &format!("{kind} {name}"));
            restorer.add_column_comments(row.oid("typrelid"), &name);
            Some(())
        })
    }

    /// Adds the comments on the columns of a table or of a composite type.
    pub(super) fn add_column_comments(&mut self, relation: Oid, name: &str) {
        for column in self
            .records
            .columns(relation)
            .into_iter()
            .filter(|column| column.text("attgenerated") != "v")
        {
            let target = format!("COLUMN {name}.{}", identifier(column.text("attname")));
            let comment = self.comment(("pg_class", relation), column.number("attnum"), &target);
            self.plan.before_data.extend(comment);
        }
    }

    fn domain(&mut self, row: &'a CatalogRecord, name: &str) -> Option<String> {
        let object = ("pg_type", row.oid("oid"));
        let mut definition = self.loaded_type(
            row.oid("typbasetype"),
            row.number("typtypmod"),
            row.oid("typcollation"),
        )?;
        // A domain's constraints belong to no relation.
        let constraints = self.records.of("pg_constraint", Oid(0)).iter();
        for constraint in constraints.filter(|constraint| constraint.oid("contypid") == object.1) {
            match constraint.text("contype") {
                "n" if self.keeps_not_null => {
                    definition += &format!(" CONSTRAINT {}", identifier(constraint.text("conname")))
                }
                "n" => continue,
                _ => {
                    self.omit_part("check constraints", constraint.text("conname"), object);
                    continue;
                }
            }
            self.constraint_comment(constraint, &format!("DOMAIN {name}"))
                .into_iter()
                .for_each(|comment| self.attempt(comment));
        }
        if row.is("typnotnull") && !self.keeps_not_null {
            self.attempt(format!("ALTER DOMAIN {name} SET NOT NULL"));
        }
        Some(definition + clause(row.is("typnotnull") && self.keeps_not_null, " NOT NULL"))
    }

    fn range(&mut self, oid: Oid) -> Option<String> {
        let row = self.records.one("pg_range", oid)?;
        let mut parts =
            vec![format!("subtype = {}", self.loaded_type(row.oid("rngsubtype"), -1, Oid(0))?)];
        let multirange =
            row.oid("rngmultitypid").valid().and_then(|own| self.name_in_schema(("pg_type", own)));
        let optional = [
            ("subtype_opclass", self.provided(("pg_opclass", row.oid("rngsubopc")))),
            ("collation", row.oid("rngcollation").valid().and_then(|own| self.collation(own))),
            ("subtype_diff", row.oid("rngsubdiff").valid().and_then(|own| self.function(own))),
            ("multirange_type_name", multirange),
        ];
        parts.extend(
            optional.into_iter().filter_map(|(name, value)| Some(format!("{name} = {}", value?))),
        );
        if row.oid("rngcanonical").valid().is_some() {
            self.omit("canonical functions of range types", self.label(("pg_type", oid)));
        }
        Some(format!("RANGE ({})", parts.join(", ")))
    }

    /// Adds the defaults of the domains that the script makes.
    pub(super) fn add_domain_defaults(&mut self) {
        for (oid, row) in self.records.of_users("pg_type") {
            let object = ("pg_type", oid);
            let is_own = self.is_made.get(&object) == Some(&true)
                && self.records.extension_of(object).is_none();
            let Some((tree, name)) =
                row.get("typdefaultbin").filter(|_| is_own).zip(self.sql_name(object))
            else {
                continue;
            };
            match self.expression(tree) {
                Some(default) => {
                    self.plan.defaults.push(format!("ALTER DOMAIN {name} SET DEFAULT {default}"))
                }
                None => self.omit("defaults", self.label(object)),
            }
        }
    }
}
