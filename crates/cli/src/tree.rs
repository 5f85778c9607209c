//! `freshet tree`: shows a Component's objects and their health, grouped by namespace.

use std::collections::BTreeMap;

use anyhow::Result;
use freshet_ops::tree::{self, ObjectHealth, ObjectTree};
use serde_json::json;

use crate::output::{self, BAD, BOLD, FAINT, GOOD, PLAIN, Page, WARNING};
use crate::session;

/// A longer name pushes only its own health to the right.
const MAX_NAME_WIDTH: usize = 60;

/// The flags of `freshet tree`.
#[derive(clap::Args)]
pub struct Args {
    /// The Component, as NAME or NAMESPACE/NAME
    name: String,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,
}

impl Args {
    /// Runs the command.
    pub async fn run(self) -> Result<()> {
        let tree = Box::pin(tree::read(&self.session.open().await?, &self.name)).await?;
        self.output.show(&json!(tree.objects), |page| write_tree(page, &tree))
    }
}

fn write_tree(page: &mut Page, ObjectTree { component, objects, .. }: &ObjectTree) {
    let healthy = objects.iter().filter(|object| object.health == ObjectHealth::Healthy).count();
    page.push(BOLD, component.to_string())
        .line(FAINT, format!("  {healthy} of {} healthy", objects.len()));
    let widths = objects.iter().map(|object| object.kind.len() + 1 + object.name.chars().count());
    let width = widths.max().unwrap_or(0).min(MAX_NAME_WIDTH);

    let mut namespaces = BTreeMap::<_, Vec<_>>::new();
    for object in objects {
        namespaces.entry(object.namespace.as_deref()).or_default().push(object);
    }
    for (index, (namespace, objects)) in namespaces.iter().enumerate() {
        let is_last = index + 1 == namespaces.len();
        page.push(FAINT, branch(is_last)).line(BOLD, namespace.unwrap_or("(cluster)"));
        let indent = if is_last { "    " } else { "│   " };
        for (index, object) in objects.iter().enumerate() {
            let style = match object.health {
                ObjectHealth::Healthy => GOOD,
                ObjectHealth::Failed | ObjectHealth::Missing => BAD,
                _ => WARNING,
            };
            let name = format!("{}/{}", object.kind, object.name);
            let health = format!("{}: {}", object.health, object.message);
            page.push(FAINT, format!("{indent}{}", branch(index + 1 == objects.len())))
                .push(PLAIN, format!("{name:width$}  "))
                .line(style, health.trim_end_matches(": "));
        }
    }
}

fn branch(is_last: bool) -> &'static str {
    if is_last { "└── " } else { "├── " }
}
