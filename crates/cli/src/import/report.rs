//! Prints the report of an import on standard error, and makes the text of its manifests.

use freshet_manifest::to_yaml;
use freshet_migrate::{ClusterImport, Conversion, ImportedSet, Report};

use crate::output::escape_controls;

/// Numbers of old objects.
pub struct Counts {
    pub all: usize,
    pub refused: usize,
}

/// A single object that imports with nothing to say prints nothing.
pub fn print(report: &Report) -> Counts {
    let mut lines = Vec::new();
    let all: Vec<_> = report.clusters.iter().flat_map(|it| &it.conversions).collect();
    for cluster in &report.clusters {
        lines.extend((report.clusters.len() > 1).then(|| format!("cluster: ./{}", cluster.folder)));
        lines.extend(cluster.conversions.iter().flat_map(lines_of));
        lines.extend(cluster.sets.iter().flat_map(lines_of_set));
    }
    lines.extend(report.warnings.iter().map(|it| format!("warning: {it}")));
    lines.extend(report.errors.iter().map(|it| format!("error: {it}")));
    let count = |counts: fn(&Conversion) -> bool| all.iter().filter(|it| counts(it)).count();
    let (refused, suspended) = (count(|it| it.refusal.is_some()), count(Conversion::is_suspended));
    let sets = report.clusters.iter().map(|it| it.sets.len()).sum::<usize>();
    if all.len() > 1 {
        let (imported, rendered) = (all.len() - refused - suspended, count(|it| it.is_rendered));
        lines.push(format!(
            "total: {} objects: {imported} import, {suspended} are suspended, {refused} do not import; {rendered} were rendered",
            all.len()
        ));
    }
    if lines.len() > 1 || refused + suspended + sets > 0 || all.is_empty() {
        for line in lines {
            eprintln!("{}", escape_controls(&line));
        }
    }
    Counts { all: all.len() + sets, refused }
}

fn lines_of(conversion: &Conversion) -> Vec<String> {
    let from = &conversion.from;
    if let Some(why) = &conversion.refusal {
        return vec![format!("error: {from}: {why}")];
    }
    let word = if conversion.is_suspended() { "suspended" } else { "ok" };
    let mut lines = vec![format!("{word}: {from}: {}", verdict(conversion))];
    let holds: Vec<_> = conversion.holds.iter().map(|it| &it.text).collect();
    lines.extend(
        conversion
            .holds
            .iter()
            .map(|it| format!("warning: {from}: {it}. The Component is suspended")),
    );
    let changes = conversion.changes.iter().flatten().filter(|it| !holds.contains(it));
    lines.extend(changes.map(|it| format!("change: {from}: {it}")));
    lines.extend(conversion.notes.iter().map(|it| format!("warning: {from}: {it}")));
    lines
}

fn verdict(conversion: &Conversion) -> String {
    let dry_run = match conversion.changes.as_ref().map(Vec::len) {
        None => "no dry run".into(),
        Some(0) => "a dry run changes nothing".into(),
        Some(1) => "a dry run shows 1 change".into(),
        Some(count) => format!("a dry run shows {count} changes"),
    };
    let names = conversion.names().collect::<Vec<_>>().join(", ");
    match conversion.sets.join(", ") {
        sets if sets.is_empty() => format!("imports as {names}; {dry_run}"),
        sets => format!("imports as {names}, in the ComponentSet {sets}; {dry_run}"),
    }
}

fn lines_of_set(set: &ImportedSet) -> Vec<String> {
    let notes = set.notes.iter().map(|it| format!("warning: {}: {it}", set.from));
    [format!("ok: {}: {}", set.from, verdict_of_set(set))].into_iter().chain(notes).collect()
}

fn verdict_of_set(set: &ImportedSet) -> String {
    let names = set.names().collect::<Vec<_>>().join(", ");
    match set.members.len() {
        0 => format!("imports as the ComponentSet {names}"),
        count => format!("imports as the ComponentSet {names}, for {count} of its Applications"),
    }
}

/// The Secrets, each once, and then the Components and the ComponentSets with their verdicts.
pub fn manifests(ClusterImport { conversions, sets, .. }: &ClusterImport) -> String {
    let mut documents = Vec::new();
    let secrets = conversions.iter().flat_map(|it| &it.secrets);
    for secret in secrets.chain(sets.iter().flat_map(|it| &it.secrets)).map(to_yaml) {
        if !documents.contains(&secret) {
            documents.push(secret);
        }
    }
    let single = conversions.iter().filter(|it| it.sets.is_empty());
    let single = single.map(|it| (&it.from, verdict(it), &it.components));
    let sets = sets.iter().map(|it| (&it.from, verdict_of_set(it), &it.sets));
    for (from, verdict, objects) in single.chain(sets) {
        let comment = escape_controls(&format!("{from}: {verdict}")).replace('\n', " ");
        documents.extend(objects.iter().map(|it| format!("# {comment}\n{}", to_yaml(it))));
    }
    documents.join("---\n")
}
