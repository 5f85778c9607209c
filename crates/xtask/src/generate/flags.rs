//! The page of commands and flags, from the `--help` of the built binary.
//!
//! A flag that several commands describe in the same words is listed once, under "Shared flags".

use std::path::Path;

use anyhow::{Result, ensure};

use super::help::{Flag, Help, Note};
use super::markdown::{Page, code, join, link, one_of, prose};

const INTRO: &str = "\
These are all the commands and flags of `freshet`. `freshet COMMAND --help` prints the same text.
Where a flag has an environment variable, the variable is shown below the flag. A flag overrides its
variable. These two commands do the same:

```sh
freshet run --log-level debug
FRESHET_LOG_LEVEL=debug freshet run
```

[Commands](commands.md) and [Running](running.md) describe the behaviour.";

const SOURCE: &str = "the help texts, starting from [command.rs](../../crates/cli/src/command.rs)";

/// The heading that clap gives the flags that have no other heading.
const OPTIONS: &str = "Options";

pub fn page(freshet: &Path) -> Result<String> {
    let top = Help::of(freshet, None)?;
    let mut commands = Vec::new();
    for name in &top.subcommands {
        let help = Help::of(freshet, Some(name))?;
        ensure!(help.subcommands.is_empty(), "the page cannot show the subcommands of {name}");
        commands.push((format!("freshet {name}"), help));
    }
    Ok(write(&top, &commands))
}

fn write(top: &Help, commands: &[(String, Help)]) -> String {
    let mut page = Page::new("Commands and flags", INTRO, SOURCE);
    page.heading(2, "Commands");
    let summary = |(name, help): &(String, Help)| {
        [link(&code(name), name), help.about.first().map(|it| sentence(it)).unwrap_or_default()]
    };
    page.table(["Command", "Purpose"], &commands.iter().map(summary).collect::<Vec<_>>());
    write_notes(&mut page, top);
    page.block("`freshet` without a command takes these flags, and `--help`:");
    write_flags(&mut page, &top.flags);

    let shared = shared_groups(commands);
    for (name, help) in commands {
        page.heading(3, &code(name));
        help.about.iter().for_each(|paragraph| page.block(&sentence(paragraph)));
        page.block(&format!("```text\n{}\n```", help.usage));
        write_notes(&mut page, help);
        let is_own = |flag: &&Flag| !shared.iter().flatten().any(|it| it == flag);
        write_flags(&mut page, help.flags.iter().filter(is_own));
        let mentions = join(shared.iter().map(|group| mention(group, help)), "\n");
        if !mentions.is_empty() {
            page.block("The command also takes these shared flags:");
            page.block(&mentions);
        }
    }
    page.heading(2, "Shared flags");
    for group in shared {
        page.heading(3, title(&group));
        write_flags(&mut page, group);
    }
    page.finish()
}

/// The shared flags, by heading. No group is empty.
fn shared_groups(commands: &[(String, Help)]) -> Vec<Vec<&Flag>> {
    let all: Vec<_> = commands.iter().flat_map(|(_, help)| &help.flags).collect();
    let mut groups: Vec<Vec<&Flag>> = Vec::new();
    for &flag in all.iter().filter(|flag| flag.syntax.starts_with('-')) {
        // A flag such as `--wait` is easier to find at its few commands.
        let least = if flag.heading == OPTIONS { 6 } else { 2 };
        if all.iter().filter(|other| **other == flag).count() < least {
            continue;
        }
        match groups.iter_mut().find(|group| group[0].heading == flag.heading) {
            // A second meaning of the same flag stays with its commands.
            Some(group) if group.iter().any(|known| known.syntax == flag.syntax) => {}
            Some(group) => group.push(flag),
            None => groups.push(vec![flag]),
        }
    }
    groups
}

fn title<'a>(group: &[&'a Flag]) -> &'a str {
    if group[0].heading == OPTIONS { "General" } else { &group[0].heading }
}

/// A list item with the flags of `group` that a command takes. Empty if the command takes none.
fn mention(group: &[&Flag], help: &Help) -> String {
    let taken = group.iter().filter(|flag| help.flags.contains(flag));
    let names = taken.filter_map(|flag| flag.syntax.split(' ').find(|it| it.starts_with("--")));
    let names = join(names.map(code), ", ");
    if names.is_empty() {
        names
    } else {
        format!("- {}: {names}", link(title(group), title(group)))
    }
}

fn write_flags<'a>(page: &mut Page, flags: impl IntoIterator<Item = &'a Flag>) {
    let row = |flag: &Flag| {
        let names = [&flag.syntax].into_iter().chain(&flag.variable).map(|name| code(name));
        let default = flag.default.as_deref().unwrap_or_default();
        // A long list with no spaces would make the column as wide as the page.
        let separator = if default.contains(' ') { "," } else { ",<br>" };
        let choices = flag.choices.as_ref().map(|choices| one_of(choices.split(", ").map(code)));
        [
            join(names, "<br>"),
            prose(default).replace(',', separator),
            join([sentence(&flag.description), choices.unwrap_or_default()], " "),
        ]
    };
    page.table(["Flag", "Default", "Description"], &flags.into_iter().map(row).collect::<Vec<_>>());
}

fn write_notes(page: &mut Page, help: &Help) {
    for note in &help.notes {
        page.block(&match note {
            Note::Paragraph(text) => prose(text),
            Note::Listing(heading, lines) => {
                let language = if heading.starts_with("Example") { "sh" } else { "text" };
                format!("{}:\n\n```{language}\n{}\n```", prose(heading), lines.join("\n"))
            }
        });
    }
}

/// Adds the full stop that clap removes.
fn sentence(text: &str) -> String {
    let end = if text.is_empty() || text.ends_with('.') { "" } else { "." };
    prose(text) + end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_listed_once_unless_a_command_gives_it_another_meaning() {
        let command = |name: &str, meaning: &str| {
            let text = format!("Usage: x\n\nProcess:\n      --log <L>  {meaning} [env: LOG=]\n");
            (name.to_owned(), Help::parse(&text).unwrap())
        };
        let commands = [
            command("a", "Usual"),
            command("b", "Usual"),
            command("c", "Odd"),
            command("d", "Odd"),
        ];
        let page = write(&Help::default(), &commands);
        assert_eq!(page.matches("| `--log <L>`<br>`LOG` | Usual. |").count(), 1, "{page}");
        assert_eq!(page.matches("- [Process](#process): `--log`").count(), 2, "{page}");
        assert_eq!(page.matches("| Odd. |").count(), 2, "{page}");
    }
}
