//! Checks the links in every Markdown file, as GitHub would follow them.
//!
//! A relative link must lead to a file or a folder of the repository, and its `#anchor` to a heading
//! of that page. README.md must link to every page under docs/. Links to other sites are not checked.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{BrokenLink, Event, LinkType, Options, Parser, Tag, TagEnd};

use crate::generate::slug;

const README: &str = "README.md";

/// The Markdown files, by their path from the root.
type Pages = BTreeMap<PathBuf, Page>;

#[derive(Default)]
struct Page {
    anchors: BTreeSet<String>,
    /// The line and the destination of each link and image.
    links: Vec<(usize, String)>,
    /// The line and the label of each `[text][label]` whose label is not defined.
    undefined: Vec<(usize, String)>,
}

pub fn check(root: &Path) -> Result<()> {
    let problems = problems(root)?;
    ensure!(problems.is_empty(), "links are broken or missing:\n{}", problems.join("\n"));
    Ok(())
}

fn problems(root: &Path) -> Result<Vec<String>> {
    let mut pages = Pages::new();
    read_pages(root, Path::new(""), &mut pages)?;
    let mut problems = Vec::new();
    let mut in_readme = BTreeSet::new();
    for (path, page) in &pages {
        for (line, link) in page.links.iter().filter(|(_, link)| !is_external(link)) {
            match follow(link, path, root, &pages) {
                Ok(target) if path == Path::new(README) => drop(in_readme.insert(target)),
                Ok(_) => {}
                Err(why) => problems.push(format!("{}:{line}: {link}: {why}", path.display())),
            }
        }
        for (line, label) in &page.undefined {
            problems.push(format!("{}:{line}: [{label}] is not defined", path.display()));
        }
    }
    let unlisted = pages.keys().filter(|it| it.starts_with("docs") && !in_readme.contains(*it));
    problems.extend(unlisted.map(|path| format!("{README}: no link to {}", path.display())));
    Ok(problems)
}

fn read_pages(root: &Path, folder: &Path, pages: &mut Pages) -> Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            // Cargo tags its target folders, whatever they are called.
            let is_foreign = path.ends_with(".git")
                || path.ends_with("target")
                || entry.path().join("CACHEDIR.TAG").exists();
            if !is_foreign {
                read_pages(root, &path, pages)?;
            }
        } else if path.extension().is_some_and(|extension| extension == "md") {
            let text = fs::read_to_string(entry.path())
                .with_context(|| format!("cannot read {}", path.display()))?;
            pages.insert(path, Page::parse(&text));
        }
    }
    Ok(())
}

fn is_external(link: &str) -> bool {
    let has_scheme = link.split_once(':').is_some_and(|(it, _)| !it.contains(['/', '#', '?']));
    has_scheme || link.starts_with("//")
}

/// The path that `link` on the page `from` leads to, or why the link is broken.
fn follow(link: &str, from: &Path, root: &Path, pages: &Pages) -> Result<PathBuf, &'static str> {
    let (location, anchor) = link.split_once('#').unwrap_or((link, ""));
    let location = location.split_once('?').map_or(location, |(location, _)| location);
    let [location, anchor] =
        [location, anchor].map(|it| percent_decode_str(it).decode_utf8_lossy());
    let mut target = from.to_owned();
    if location.starts_with('/') {
        target.clear();
    } else if !location.is_empty() {
        target.pop();
    }
    for segment in location.split('/') {
        match segment {
            "" | "." => {}
            ".." if target.pop() => {}
            ".." => return Err("the path leaves the repository"),
            name => target.push(name),
        }
    }
    if !root.join(&target).exists() {
        return Err("no such file");
    }
    // GitHub shows a folder's README, and gives any other file an anchor for each line.
    let has_anchor = match pages.get(&target).or_else(|| pages.get(&target.join(README))) {
        Some(page) => page.anchors.contains(&*anchor),
        None => anchor.strip_prefix('L').is_some_and(|it| it.starts_with(char::is_numeric)),
    };
    if anchor.is_empty() || has_anchor { Ok(target) } else { Err("no such heading") }
}

impl Page {
    fn parse(text: &str) -> Self {
        let line_at = |offset: usize| text[..offset].matches('\n').count() + 1;
        let mut undefined = Vec::new();
        let note_undefined = |link: BrokenLink<'_>| {
            // A lone `[word]` is usually plain text.
            if link.link_type != LinkType::Shortcut {
                undefined.push((line_at(link.span.start), link.reference.to_string()));
            }
            None
        };
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        let parser = Parser::new_with_broken_link_callback(text, options, Some(note_undefined));
        let mut page = Self::default();
        let mut heading = None;
        for (event, range) in parser.into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::Text(words) | Event::Code(words) => {
                    if let Some(heading) = &mut heading {
                        heading.push_str(&words);
                    }
                }
                Event::End(TagEnd::Heading(_)) => {
                    page.add_heading(&heading.take().unwrap_or_default());
                }
                Event::Start(
                    Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. },
                ) if link_type != LinkType::Email => {
                    page.links.push((line_at(range.start), dest_url.into_string()));
                }
                Event::Html(html) | Event::InlineHtml(html) => {
                    let links = ["href", "src", "srcset"].map(|name| attributes(&html, name));
                    let line = line_at(range.start);
                    page.links.extend(links.into_iter().flatten().map(|link| (line, link)));
                    page.anchors.extend(["id", "name"].iter().flat_map(|it| attributes(&html, it)));
                }
                _ => {}
            }
        }
        Self { undefined, ..page }
    }

    /// The second heading with the same text gets the suffix `-1`, the third `-2`, and so on.
    fn add_heading(&mut self, text: &str) {
        let first = slug(text);
        let mut anchor = first.clone();
        let mut repeats = 0;
        while !self.anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{first}-{repeats}");
        }
    }
}

/// The values of the quoted HTML attributes called `name`.
fn attributes(html: &str, name: &str) -> Vec<String> {
    let value = |rest: &str| {
        let quote = rest.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        Some(rest[1..].split_once(quote)?.0.to_owned())
    };
    html.split(&format!(" {name}=")).skip(1).filter_map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems_of(files: &[(&str, &str)]) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        problems(root.path()).unwrap()
    }

    #[test]
    fn links_that_github_can_follow_pass() {
        let readme = "# Top\n[a](docs/a%20b.md#the-run-command) [b](./docs/) [c](#top) ![d](x.png)\n\
            [e](https://example.com/no.md#no) <me@example.com> [f](x.png?raw=1) [g](main.rs#L3)";
        let page = "# The `run` *command*!\n## Same\n## Same\n## Same\n<a id=\"own\"></a>\n\n\
            [a](#same-2) [b](../README.md#top) [c](/x.png) [d](#own) [e](..#top) [plain]";
        let files = [(README, readme), ("docs/a b.md", page), ("x.png", ""), ("main.rs", "")];
        assert_eq!(problems_of(&files), [""; 0]);
    }

    #[test]
    fn every_broken_link_is_reported_with_its_line() {
        let readme = "# Same\n# Same\n[a](no.md)\n\n| A |\n|---|\n| ![b](no.png) |\n\n\
            [c](#same-2)\n[d](../README.md)\n<img src=\"no.svg\">\n[e][label]\n[f](deploy/a.md#Top)";
        let expected = [
            "README.md:3: no.md: no such file",
            "README.md:7: no.png: no such file",
            "README.md:9: #same-2: no such heading",
            "README.md:10: ../README.md: the path leaves the repository",
            "README.md:11: no.svg: no such file",
            "README.md:13: deploy/a.md#Top: no such heading",
            "README.md:12: [label] is not defined",
            "deploy/a.md:2: README.md: no such file",
        ];
        let files = [(README, readme), ("deploy/a.md", "# Top\n[a](README.md)")];
        assert_eq!(problems_of(&files), expected);
    }

    #[test]
    fn code_has_no_links_and_no_headings() {
        let readme = "`[a](no.md)`\n```sh\n# comment\n[b](no.md)\n```\n[c](#comment)";
        assert_eq!(problems_of(&[(README, readme)]), ["README.md:6: #comment: no such heading"]);
    }

    #[test]
    fn the_readme_must_link_to_each_page_of_the_docs() {
        let files = [
            (README, "[a](docs/a.md#a) [folder](docs/guides)"),
            ("docs/a.md", "# A\n[b](guides/b.md)"),
            ("docs/guides/b.md", ""),
            ("target/doc/c.md", "[c](no.md)"),
        ];
        assert_eq!(problems_of(&files), ["README.md: no link to docs/guides/b.md"]);
    }
}
