//! Finds circles of imports among the files of a crate.
//!
//! A file imports another if it names an item of that file, in a `use` or in a path. Re-exports are
//! followed to the file that has the item. Test modules are left out. A module and its own children
//! may import each other, so a circle is allowed if it goes both down to a child and up to a parent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::iter::Peekable;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use proc_macro2::{Delimiter, TokenStream, TokenTree, token_stream};

/// The segments of a path. The path of the crate's root module is empty.
type Segments = Vec<String>;
type Tokens = Peekable<token_stream::IntoIter>;
type Graph<'a> = BTreeMap<&'a [String], BTreeSet<&'a [String]>>;

/// Checks each crate in the folder `crates`.
pub fn check(crates: &Path) -> Result<()> {
    let mut circles = Vec::new();
    for entry in fs::read_dir(crates)? {
        let (folder, mut modules) = (entry?.path(), Modules::default());
        modules.read(&folder.join("src"), &[])?;
        let name = folder.file_name().unwrap_or_default().display();
        circles.extend(modules.circle().map(|circle| format!("{name}: {circle}")));
    }
    ensure!(circles.is_empty(), "files import each other in a circle:\n{}", circles.join("\n"));
    Ok(())
}

/// The files of one crate, by module path.
#[derive(Default)]
struct Modules(BTreeMap<Segments, File>);

#[derive(Default)]
struct File {
    /// Every path in the file, as written.
    paths: Vec<Segments>,
    /// The paths of its `use` items, by the name that each brings into scope.
    imported: BTreeMap<String, Segments>,
}

impl Modules {
    fn read(&mut self, folder: &Path, parent: &[String]) -> Result<()> {
        for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
            let path = entry?.path();
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let module = match &*stem {
                "tests" => continue,
                "lib" | "main" | "mod" => parent.to_vec(),
                _ => [parent, &[stem]].concat(),
            };
            if path.is_dir() {
                self.read(&path, &module)?;
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.add(module, &fs::read_to_string(&path)?)
                    .with_context(|| path.display().to_string())?;
            }
        }
        Ok(())
    }

    fn add(&mut self, module: Segments, source: &str) -> Result<()> {
        let tokens = source.parse().map_err(|error| anyhow!("{error}"))?;
        self.0.entry(module).or_default().scan(tokens);
        Ok(())
    }

    /// One circle that is not allowed, as "a -> b -> a".
    fn circle(&self) -> Option<String> {
        let without_down = self.graph(|from, to| !to.starts_with(from));
        let without_up = self.graph(|from, to| !from.starts_with(to));
        [without_down, without_up].iter().find_map(|graph| {
            let mut cleared = BTreeSet::new();
            graph.keys().find_map(|start| search(graph, start, &mut Vec::new(), &mut cleared))
        })
    }

    fn graph(&self, keep: fn(&[String], &[String]) -> bool) -> Graph<'_> {
        let mut graph = Graph::new();
        for (from, file) in &self.0 {
            let targets = file.paths.iter().filter_map(|path| self.resolve(from, path, 0));
            graph.insert(from, targets.filter(|to| keep(from, to)).collect());
        }
        graph
    }

    /// The module that has the item, for a path written in the module `from`.
    fn resolve(&self, from: &[String], path: &[String], depth: usize) -> Option<&[String]> {
        // `use a::a;` would be followed for ever.
        const MAX_REEXPORTS: usize = 8;
        let mut module = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                name => match self.0.get(&module)?.imported.get(name) {
                    Some(source) if depth < MAX_REEXPORTS => {
                        let whole = [source, &path[index + 1..]].concat();
                        return self.resolve(&module, &whole, depth + 1);
                    }
                    _ => break,
                },
            }
        }
        self.0.get_key_value(&module).map(|(module, _)| &module[..])
    }
}

/// A depth-first search. `cleared` has the modules from which no circle can be reached.
fn search<'a>(
    graph: &Graph<'a>,
    module: &'a [String],
    trail: &mut Vec<&'a [String]>,
    cleared: &mut BTreeSet<&'a [String]>,
) -> Option<String> {
    if let Some(start) = trail.iter().position(|earlier| *earlier == module) {
        let names = trail[start..].iter().chain([&module]).map(|module| module.join("::"));
        return Some(names.collect::<Vec<_>>().join(" -> "));
    }
    if cleared.contains(module) {
        return None;
    }
    trail.push(module);
    let found = graph[module].iter().find_map(|next| search(graph, next, trail, cleared));
    trail.pop();
    cleared.insert(module);
    found
}

impl File {
    fn scan(&mut self, stream: TokenStream) {
        let mut tokens = stream.into_iter().peekable();
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Group(group) if group.to_string().replace(' ', "") == "[cfg(test)]" => {
                    tokens.find(ends_item);
                }
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(word) if word == "use" => {
                    self.read_path(Vec::new(), &mut tokens, true);
                }
                TokenTree::Ident(word) if take_separator(&mut tokens) => {
                    self.read_path(vec![word.to_string()], &mut tokens, false);
                }
                _ => {}
            }
        }
    }

    /// Reads the rest of a path, which in a `use` may branch.
    fn read_path(&mut self, mut path: Segments, tokens: &mut Tokens, is_use: bool) {
        while let Some(word) = tokens.next_if(|token| matches!(token, TokenTree::Ident(_))) {
            path.push(word.to_string());
            if !take_separator(tokens) {
                break;
            }
        }
        if is_use && let Some(TokenTree::Group(group)) = tokens.peek() {
            let mut branches = group.stream().into_iter().peekable();
            while branches.peek().is_some() {
                self.read_path(path.clone(), &mut branches, true);
                branches.find(|token| token.to_string() == ",");
            }
            tokens.next();
            return;
        }
        if is_use {
            let alias =
                tokens.next_if(|token| token.to_string() == "as").and_then(|_| tokens.next());
            let last = path.iter().rfind(|segment| *segment != "self").cloned();
            let name = alias.map(|alias| alias.to_string()).or(last);
            self.imported.extend(name.map(|name| (name, path.clone())));
        }
        self.paths.push(path);
    }
}

/// Consumes `::`, if that is next.
fn take_separator(tokens: &mut Tokens) -> bool {
    let mut take = || {
        tokens
            .next_if(|token| matches!(token, TokenTree::Punct(it) if it.as_char() == ':'))
            .is_some()
    };
    take() && take()
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        other => other.to_string() == ";",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn circle(files: &[(&str, &str)]) -> Option<String> {
        let mut modules = Modules::default();
        for (name, source) in files {
            let module = name.split_terminator('/').map(str::to_owned).collect();
            modules.add(module, source).unwrap();
        }
        modules.circle()
    }

    #[test]
    fn a_circle_is_found_however_the_import_is_written() {
        let root = ("", "pub use a::{A, Long as Short};");
        for b in [
            "use crate::a::A;",
            "use super::{c, a::{self, A}};",
            "use crate::a::*;",
            "use crate::A;",
            "use crate::Short;",
            "fn f(x: crate::A) { }",
            "fn f() { g(crate::a::h()) }",
        ] {
            let found = circle(&[root, ("a", "use crate::b::B;"), ("b", b)]);
            assert_eq!(found.as_deref(), Some("a -> b -> a"), "{b}");
        }
    }

    #[test]
    fn tests_comments_and_other_crates_are_no_imports() {
        for b in [
            "#[cfg(test)] mod tests { use crate::a::A; }",
            "/// [`crate::a::A`]\nstruct B;",
            "use other::a::A;",
        ] {
            assert_eq!(circle(&[("", ""), ("a", "use crate::b::B;"), ("b", b)]), None, "{b}");
        }
    }

    #[test]
    fn only_a_module_and_its_own_children_may_import_each_other() {
        let (root, parent) = (("", ""), ("a", "use self::x::X;"));
        assert_eq!(circle(&[root, parent, ("a/x", "use super::A;")]), None);
        let siblings = [root, parent, ("a/x", "use super::y::Y;"), ("a/y", "use super::X;")];
        assert_eq!(circle(&siblings).as_deref(), Some("a::x -> a::y -> a::x"));
        let outside = [root, parent, ("a/x", "use crate::b::B;"), ("b", "use crate::a::A;")];
        assert_eq!(circle(&outside).as_deref(), Some("a -> a::x -> b -> a"));
    }
}
