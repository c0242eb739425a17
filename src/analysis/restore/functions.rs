//! The statements for functions and procedures whose source is stored as text.

use super::{
    grants::is_closed,
    records::CatalogRecord,
    restorer::{Restorer, clause},
};
use crate::{
    base::types::{
        Oid,
        sql::{block_literal, identifier, literal},
    },
    format::node_tree::TreeValue,
};

/// The settings whose value is a list of names, each of which must be a literal of its own.
const LIST_SETTINGS: [&str; 4] =
    ["search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries"];

/// A SET clause for an entry of `proconfig`.
fn set_clause(entry: &str) -> Option<String> {
    let (name, value) = entry.split_once('=')?;
    let mut is_quoted = false;
    let ends_name = |c: char| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    };
    let unquoted = |name: &str| {
        let inner = name.trim().strip_prefix('"').and_then(|name| name.strip_suffix('"'));
        literal(&inner.map_or(name.trim().to_ascii_lowercase(), |name| name.replace("\"\"", "\"")))
    };
    let values = match LIST_SETTINGS.contains(&name) {
        true => value.split(ends_name).map(unquoted).collect::<Vec<_>>().join(", "),
        false => literal(value),
    };
    Some(format!("\n    SET {} TO {values}", identifier(name)))
}

/// How a function may be called and planned. A procedure has none of these clauses.
fn planner_clauses(row: &CatalogRecord) -> String {
    let choice = |column, letters: [&str; 3], words: [&'static str; 3]| {
        letters.iter().position(|letter| *letter == row.text(column)).map_or("", |nth| words[nth])
    };
    [
        clause(row.text("prokind") == "w", " WINDOW"),
        choice("provolatile", ["i", "s", "v"], [" IMMUTABLE", " STABLE", " VOLATILE"]),
        clause(row.is("proisstrict"), " STRICT"),
        clause(row.is("proleakproof"), " LEAKPROOF"),
        choice("proparallel", ["s", "r", "u"], [" PARALLEL SAFE", " PARALLEL RESTRICTED", ""]),
        &format!(" COST {}", row.text("procost")),
        clause(row.is("proretset"), &format!(" ROWS {}", row.text("prorows"))),
    ]
    .concat()
}

/// A function's arguments in SQL.
#[derive(Default)]
struct ArgumentLists {
    /// With their names and defaults.
    declared: Vec<String>,
    /// Only their modes and types, which identify the function.
    identifying: Vec<String>,
    /// The columns of RETURNS TABLE.
    returned: Vec<String>,
}

impl Restorer<'_> {
    /// Makes a function, and returns its name. `None` if the script cannot make it.
    pub(super) fn function(&mut self, oid: Oid) -> Option<String> {
        let object = ("pg_proc", oid);
        self.require(object, |restorer, row| {
            match restorer.records.dependency(object, "i", "pg_type") {
                // The constructor of a range comes with its type.
                Some(range) => restorer.require_type(range.oid("refobjid")),
                None => restorer.add_function(oid, row),
            }
        })?;
        self.sql_name(object)
    }

    fn add_function(&mut self, oid: Oid, row: &CatalogRecord) -> Option<()> {
        let (object, language) =
            (("pg_proc", oid), self.records.one("pg_language", row.oid("prolang"))?);
        // A body in the form of the SQL standard is stored only as a tree.
        let is_tree = language.text("lanname") == "sql" && row.get("prosrc")?.is_empty();
        if is_tree || row.text("prokind") == "a" || row.get("protrftypes").is_some() {
            return None;
        }
        self.require_provided(("pg_language", row.oid("prolang")))?;
        let (arguments, is_procedure) = (self.arguments(row)?, row.text("prokind") == "p");
        let mut clauses = match &arguments.returned[..] {
            _ if is_procedure => String::new(),
            [] => format!(
                " RETURNS {}{}",
                clause(row.is("proretset"), "SETOF "),
                self.own_type(row.oid("prorettype"))?
            ),
            columns => format!(" RETURNS TABLE ({})", columns.join(", ")),
        };
        clauses += &format!("\n    LANGUAGE {}", identifier(language.text("lanname")));
        clauses += clause(!is_procedure, &planner_clauses(row));
        clauses += clause(row.is("prosecdef"), " SECURITY DEFINER");
        if let Some(support) = row.oid("prosupport").valid() {
            clauses += &format!(" SUPPORT {}", self.function(support)?);
        }
        clauses.extend(row.texts("proconfig").iter().filter_map(|entry| set_clause(entry)));
        let library = row.get("probin").map_or(String::new(), |file| literal(file) + ", ");
        let (kind, name) =
            (if is_procedure { "PROCEDURE" } else { "FUNCTION" }, self.name_in_schema(object)?);
        let (declared, body) = (arguments.declared.join(", "), block_literal(row.get("prosrc")?));
        self.add(format!("CREATE {kind} {name}({declared}){clauses}\n    AS {library}{body}"));

        let target = format!("{kind} {name}({})", arguments.identifying.join(", "));
        self.add_comment(object, &target);
        // The grants are not restored, but a function that was closed to the public must stay so.
        if is_closed(row, "proacl", 'X') {
            self.add(format!("REVOKE ALL ON {target} FROM PUBLIC"));
        }
        Some(())
    }

    fn arguments(&mut self, row: &CatalogRecord) -> Option<ArgumentLists> {
        let types = row.oids(if row.get("proallargtypes").is_some() {
            "proallargtypes"
        } else {
            "proargtypes"
        });
        let (names, modes) = (row.texts("proargnames"), row.texts("proargmodes"));
        let mode = |nth: usize| modes.get(nth).map_or("i", String::as_str);
        let defaults = TreeValue::parse(row.get("proargdefaults").unwrap_or("<>"))?;
        // The defaults belong to the last of the input arguments.
        let inputs = (0..types.len()).filter(|&nth| !["o", "t"].contains(&mode(nth)));
        let defaulted: Vec<_> = inputs.rev().zip(defaults.members().iter().rev()).collect();
        let mut lists = ArgumentLists::default();
        for (nth, &type_) in types.iter().enumerate() {
            let name = names
                .get(nth)
                .filter(|name| !name.is_empty())
                .map_or(String::new(), |name| identifier(name) + " ");
            let type_ = self.own_type(type_)?;
            let keyword = match mode(nth) {
                "t" => {
                    lists.returned.push(name + &type_);
                    continue;
                }
                "o" => "OUT ",
                "b" => "INOUT ",
                "v" => "VARIADIC ",
                _ => "",
            };
            let default = match defaulted.iter().find(|(own, _)| *own == nth) {
                Some((_, default)) => format!(" DEFAULT {}", self.node(default)?),
                None => String::new(),
            };
            lists.declared.push(format!("{keyword}{name}{type_}{default}"));
            lists.identifying.push(format!("{keyword}{type_}"));
        }
        Some(lists)
    }
}
