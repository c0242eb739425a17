//! The files of `src/`, with what each defines and what it uses from the others.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{Item, UseTree, Visibility, visit::Visit};

/// Names from the crate's root, such as `["cluster", "Relation"]`.
pub type ItemPath = Vec<String>;

pub struct SourceFile {
    pub path: PathBuf,
    /// Without its unit tests.
    pub syntax: syn::File,
    /// What each name in a `use` stands for, as it is written there.
    imports: BTreeMap<String, ItemPath>,
    /// The paths in its code, and in each `use` that is not only a re-export.
    pub paths: Vec<ItemPath>,
}

/// Each file by the path of its module.
pub struct SourceTree(pub BTreeMap<ItemPath, SourceFile>);

impl SourceTree {
    pub fn read() -> Self {
        let mut tree = Self(BTreeMap::new());
        tree.add(Vec::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("src/main.rs"));
        tree
    }

    fn add(&mut self, module: ItemPath, path: PathBuf) {
        let mut syntax = syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap();
        syntax.items.retain(|item| !is_test_module(item));
        let (mut imports, mut found) = (BTreeMap::new(), PathCollector::default());
        for item in &syntax.items {
            match item {
                Item::Mod(inner) if inner.content.is_none() => {
                    let (name, child) = (inner.ident.to_string(), module_file(&path, inner));
                    self.add([&module[..], &[name]].concat(), child);
                }
                Item::Use(import) => {
                    for (name, path) in flatten(&import.tree, &[]) {
                        if matches!(import.vis, Visibility::Inherited) {
                            found.0.push(path.clone());
                        }
                        imports.insert(name, path);
                    }
                }
                other => found.visit_item(other),
            }
        }
        self.0.insert(module, SourceFile { path, syntax, imports, paths: found.0 });
    }

    /// The other files that define something which `module` uses.
    pub fn dependencies(&self, module: &ItemPath) -> BTreeSet<ItemPath> {
        let homes = self.0[module].paths.iter().filter_map(|path| self.home_of(module, path));
        homes.filter(|home| home != module).collect()
    }

    /// The file that defines what `path` names in `module`, past any re-exports. `None` for a module
    /// itself.
    fn home_of(&self, module: &[String], path: &[String]) -> Option<ItemPath> {
        let (first, rest) = path.split_first()?;
        let child = [module, std::slice::from_ref(first)].concat();
        match (first.as_str(), self.0[module].imports.get(first)) {
            ("crate", _) => self.home_of(&[], rest),
            ("self", _) => self.home_of(module, rest),
            ("super", _) => self.home_of(&module[..module.len() - 1], rest),
            _ if self.0.contains_key(&child) => self.home_of(&child, rest),
            (_, Some(import)) if import[0] != *first => {
                self.home_of(module, &[&import[..], rest].concat())
            }
            _ => Some(module.to_vec()),
        }
    }
}

fn is_test_module(item: &Item) -> bool {
    let is_for_tests = |attribute: &syn::Attribute| matches!(&attribute.meta, syn::Meta::List(list) if list.tokens.to_string() == "test");
    matches!(item, Item::Mod(inner) if inner.attrs.iter().any(is_for_tests))
}

fn module_file(parent: &Path, child: &syn::ItemMod) -> PathBuf {
    let folder = match parent.ends_with("mod.rs") || parent.ends_with("main.rs") {
        true => parent.with_file_name(""),
        false => parent.with_extension(""),
    };
    let plain = folder.join(format!("{}.rs", child.ident));
    if plain.exists() { plain } else { folder.join(format!("{}/mod.rs", child.ident)) }
}

/// Each name that a `use` brings in, with its whole path.
fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<(String, ItemPath)> {
    let with = |name: &syn::Ident| match name == "self" && !prefix.is_empty() {
        true => prefix.to_vec(),
        false => [prefix, &[name.to_string()]].concat(),
    };
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &with(&path.ident)),
        UseTree::Group(group) => {
            group.items.iter().flat_map(|item| flatten(item, prefix)).collect()
        }
        UseTree::Name(name) => vec![(with(&name.ident).pop().unwrap(), with(&name.ident))],
        UseTree::Rename(rename) => vec![(rename.rename.to_string(), with(&rename.ident))],
        UseTree::Glob(_) => vec![("*".into(), [prefix, &["*".into()]].concat())],
    }
}

#[derive(Default)]
struct PathCollector(Vec<ItemPath>);

impl Visit<'_> for PathCollector {
    fn visit_path(&mut self, path: &syn::Path) {
        let names: ItemPath = path.segments.iter().map(|name| name.ident.to_string()).collect();
        // A single word in lower case is a local variable, whatever else has that name.
        if names.len() > 1 || names[0].starts_with(char::is_uppercase) {
            self.0.push(names);
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_item_use(&mut self, import: &syn::ItemUse) {
        self.0.extend(flatten(&import.tree, &[]).into_iter().map(|(_, path)| path));
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}
