//! Who may import whom in src/. An import counts against the file that defines the item, whatever re-exports it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

/// Each imports only from those before it.
const MODULES: [&str; 12] =
    ["api", "m3", "render", "plan", "control", "clients", "bucket", "observe", "execute", "mover", "operator", "cli"];
/// Likewise, within the planner.
const FOUNDATIONS: [&str; 4] = ["input", "output", "state", "gates"];
/// Each imports from the foundations, and from the concerns beside its name.
const CONCERNS: [(&str, &[&str]); 11] = [
    ("identity", &[]),
    ("placement", &["identity"]),
    ("storage", &["identity", "placement"]),
    ("workloads", &["identity", "storage"]),
    ("etcd", &["workloads"]),
    ("aggregators", &["workloads"]),
    ("database", &[]),
    ("backups", &["identity", "placement", "database"]),
    ("rollout", &["storage", "workloads"]),
    ("disruption", &[]),
    ("status", &[]),
];

type Name = Vec<String>;

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    /// Paths as they are written, with `*` for a glob.
    imports: Vec<Name>,
    reexports: Vec<Name>,
    text: String,
}

fn flatten(tree: &UseTree, mut path: Name, into: &mut Vec<Name>) {
    match tree {
        UseTree::Group(group) => return group.items.iter().for_each(|tree| flatten(tree, path.clone(), into)),
        UseTree::Path(it) => return flatten(&it.tree, [path, vec![it.ident.to_string()]].concat(), into),
        UseTree::Name(it) if it.ident == "self" => {}
        UseTree::Name(it) => path.push(it.ident.to_string()),
        UseTree::Rename(it) => path.push(it.ident.to_string()),
        UseTree::Glob(_) => path.push("*".into()),
    }
    into.push(path);
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(it) if it.ident == "tests" => return,
            Item::Use(it) if matches!(it.vis, Visibility::Inherited) => {
                flatten(&it.tree, Vec::new(), &mut self.imports)
            }
            Item::Use(it) => flatten(&it.tree, Vec::new(), &mut self.reexports),
            Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Type(syn::ItemType { ident, .. })
            | Item::Const(syn::ItemConst { ident, .. })
            | Item::Mod(syn::ItemMod { ident, .. })
            | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. }) => {
                self.defined.insert(ident.to_string());
            }
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.imports.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

struct Source(BTreeMap<Name, Module>);

impl Source {
    fn read() -> Self {
        let mut source = Self(BTreeMap::new());
        source.read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
        source
    }

    fn read_folder(&mut self, folder: &Path, parent: &[String]) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let name = if matches!(stem, "mod" | "lib") { parent.to_vec() } else { [parent, &[stem.into()]].concat() };
            if path.is_dir() && stem != "bin" {
                self.read_folder(&path, &name);
            } else if path.extension().is_some_and(|it| it == "rs") {
                let text = std::fs::read_to_string(&path).unwrap();
                let mut module = Module::default();
                module.visit_file(&syn::parse_file(&text).unwrap());
                self.0.insert(name, Module { text, ..module });
            }
        }
    }

    /// The file that a path leads to, if it is ours.
    fn resolve(&self, from: &Name, path: &[String]) -> Option<Name> {
        let mut at = from.clone();
        for (index, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if index == 0 => return None,
                item => return self.reexporter_of(&at, item).or(Some(at)),
            }
        }
        Some(at)
    }

    fn reexporter_of(&self, module: &Name, item: &str) -> Option<Name> {
        self.0[module].reexports.iter().find_map(|import| match import.last()?.as_str() {
            "*" => {
                let origin = self.resolve(module, &import[..import.len() - 1])?;
                self.reexporter_of(&origin, item).or(self.0[&origin].defined.contains(item).then_some(origin))
            }
            last => (last == item).then(|| self.resolve(module, import))?,
        })
    }

    /// Pairs of an importing and an imported file.
    fn edges(&self) -> BTreeSet<(&Name, Name)> {
        let each = self.0.iter().flat_map(|(name, module)| {
            module.imports.iter().chain(&module.reexports).filter_map(move |it| Some((name, self.resolve(name, it)?)))
        });
        each.filter(|(from, to)| *from != to).collect()
    }
}

fn describe<'a>(edges: impl IntoIterator<Item = (&'a Name, Name)>) -> Vec<String> {
    edges.into_iter().map(|(from, to)| format!("{} imports {}", from.join("/"), to.join("/"))).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let source = Source::read();
    let edges = source.edges();
    assert!(edges.len() > source.0.len(), "too few imports were found");
    let imports = |file: &Name| edges.iter().filter(|(from, _)| *from == file).map(|(_, to)| to).collect::<Vec<_>>();
    let graph: BTreeMap<_, _> = source.0.keys().map(|file| (file, imports(file))).collect();
    let leads_back = |(from, to): &(&Name, Name)| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![to]);
        while let Some(file) = next.pop() {
            next.extend(graph[file].iter().filter(|it| seen.insert(**it)));
        }
        seen.contains(from)
    };
    assert_eq!(describe(edges.iter().filter(|edge| leads_back(edge)).cloned()), [""; 0]);
}

fn may_import(from: &[String], to: &[String]) -> bool {
    let rank = |layers: &[&str], name: &String| layers.iter().position(|it| it == name).unwrap_or(layers.len());
    match (from, to) {
        ([from, ..], [to, ..]) if from != to => rank(&MODULES, to) < rank(&MODULES, from),
        ([plan, from, ..], [_, to, ..]) if plan == "plan" && from != to => {
            let allowed = CONCERNS.iter().find(|(concern, _)| concern == from).map(|(_, allowed)| allowed);
            rank(&FOUNDATIONS, to) < rank(&FOUNDATIONS, from)
                || allowed.is_some_and(|allowed| allowed.contains(&to.as_str()))
                || matches!(from.as_str(), "pipeline" | "deletion" | "forecast")
        }
        _ => true,
    }
}

#[test]
fn each_layer_imports_only_from_those_that_it_may() {
    let source = Source::read();
    assert_eq!(describe(source.edges().into_iter().filter(|(from, to)| !may_import(from, to))), [""; 0]);
}

#[test]
fn only_some_stages_see_the_plan_in_the_making() {
    let source = Source::read();
    let outside = |words: &str, folders: &[&str]| -> Vec<String> {
        let users = source.0.iter().filter(|(_, module)| module.text.contains(words)).map(|(name, _)| name.join("/"));
        users.filter(|name| !folders.iter().any(|folder| name.starts_with(&format!("plan/{folder}")))).collect()
    };
    let stages: Vec<_> = CONCERNS.map(|(name, _)| name).into_iter().chain(["output", "pipeline", "deletion"]).collect();
    assert_eq!(outside("PlanBuilder", &stages), [""; 0]);
    assert_eq!(outside(".collected()", &["disruption", "pipeline"]), [""; 0]);
    assert_eq!(outside(".record_mut()", &["rollout/progress"]), [""; 0]);
}
