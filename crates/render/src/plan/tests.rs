//! What the walk reads, asks for and refuses. No program runs here.

use std::collections::BTreeMap;

use freshet_manifest::{Content, Limits, Listing, ListingEntry};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use serde_json::{Value, json};

use super::{Layout, Part, Plan};
use crate::testing::inputs;
use crate::{Include, Includes, Progress, ReadSet, Revision, RevisionContent, SourceFiles};

type Texts<'a> = &'a [(&'a str, &'a str)];

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const CHART: &str = "{apiVersion: v2, name: app, version: 1.0.0}";

/// A text that begins with `->` is a link, and one that begins with `=>` a submodule. With
/// `is_deferred` the listing only names the files, by their text.
fn source(files: Texts<'_>, is_deferred: bool) -> SourceFiles {
    let entry = |text: &str| match text.split_at_checked(2) {
        Some(("->", target)) => ListingEntry::Link(target.into()),
        Some(("=>", commit)) => ListingEntry::Submodule(commit.into()),
        _ if is_deferred => ListingEntry::Deferred {
            id: format!("#{}", text.replace('/', "|")),
            size: text.len() as u64,
        },
        _ => ListingEntry::File(text.to_owned().into()),
    };
    let listing: Listing = files.iter().map(|(path, text)| ((*path).into(), entry(text))).collect();
    let mut source = SourceFiles::from_listing(listing, Digest::of(format!("{files:?}")));
    source.git_url = "https://git.test/team/app.git".into();
    source
}

/// A source, and the includes that can be fetched, by the way that they are shown.
struct Repository<'a> {
    files: Texts<'a>,
    remotes: &'a [(&'a str, Texts<'a>)],
    limits: Limits,
}

fn repository(files: Texts<'_>) -> Repository<'_> {
    Repository { files, remotes: &[], limits: Limits::default() }
}

impl Repository<'_> {
    fn fetch(&self, include: &Include, is_deferred: bool) -> Result<SourceFiles, Fault> {
        if let Include::Objects { ids, .. } = include {
            let file =
                |id: &String| (id.clone(), ListingEntry::File(id[1..].replace('|', "/").into()));
            return Ok(SourceFiles::from_listing(ids.iter().map(file).collect(), Digest::of("")));
        }
        match self.remotes.iter().find(|(name, _)| *name == include.to_string()) {
            Some((_, [("", text)])) => {
                SourceFiles::from_blob((*text).to_owned().into(), Digest::of(text), &self.limits)
            }
            Some((_, files)) => Ok(source(files, is_deferred)),
            None => Err(Fault::new(Reason::NotFound, "there is no such thing")),
        }
    }

    async fn try_once(&self, spec: &str, is_deferred: bool) -> Result<ReadSet, Fault> {
        let (source, inputs) = (source(self.files, is_deferred), inputs(spec).await);
        let mut includes = Includes::new();
        loop {
            match crate::read_set(&source, &inputs, &includes, &self.limits)? {
                Progress::Complete(read_set) => return Ok(read_set),
                Progress::Needs(more) => {
                    assert!(!more.is_empty() && more.iter().all(|it| !includes.contains_key(it)));
                    includes.extend(
                        more.into_iter().map(|it| (it.clone(), self.fetch(&it, is_deferred))),
                    );
                }
            }
        }
    }

    /// A large repository, whose files are deferred, must give what a small one gives.
    async fn try_read(&self, spec: &str) -> Result<ReadSet, Fault> {
        let (small, large) = (self.try_once(spec, false).await, self.try_once(spec, true).await);
        let digest =
            |it: &Result<ReadSet, Fault>| it.as_ref().map(|it| it.digest).map_err(|it| it.reason);
        assert_eq!(digest(&small), digest(&large), "{spec}");
        small
    }

    /// The paths of the read set that are the source's own.
    async fn read(&self, spec: &str) -> Vec<String> {
        let blob = self.try_read(spec).await.unwrap().blob;
        let Content::Tree(tree) = Content::from_blob(blob, &self.limits).unwrap() else { panic!() };
        let paths = tree.files_under("").map(|(path, _)| path.clone());
        paths.filter(|path| !path.starts_with(".freshet")).collect()
    }

    async fn plan(&self, spec: &str) -> Plan {
        let blob = self.try_read(spec).await.unwrap().blob;
        Plan::of(blob, &inputs(spec).await, "", false, &self.limits).unwrap()
    }

    async fn refuses(&self, spec: &str, reason: Reason, words: &str) {
        let fault =
            self.try_read(spec).await.err().unwrap_or_else(|| panic!("no fault for {words}"));
        assert_eq!(fault.reason, reason, "{fault}");
        assert!(fault.message.contains(words) && !fault.message.contains("hunter2"), "{fault}");
    }
}

fn staged(plan: &Plan, path: &str) -> Value {
    freshet_manifest::parse(plan.tree.get(path).unwrap(), &Limits::default()).unwrap()
}

#[tokio::test]
async fn a_content_digest_depends_only_on_what_is_read_and_never_changes() {
    let digest = async |readme, renovate| {
        let files = [
            ("README.md", readme),
            ("app/README.md", readme),
            ("app/a.yaml", MAP),
            ("app/renovate.json", renovate),
        ];
        repository(&files).try_read("path: app").await.unwrap().digest
    };
    assert_eq!(digest("one", "{}").await, digest("two", r#"{"extends": []}"#).await);
    let file = |path: &str, text: &str| {
        [path.as_bytes(), &[0], &(text.len() as u64).to_be_bytes(), text.as_bytes()].concat()
    };
    let blob =
        [b"\0freshet-files-1\n".to_vec(), file("app/a.yaml", MAP), file("app/renovate.json", "{}")];
    assert_eq!(digest("", "{}").await, Digest::of(blob.concat()));
}

#[tokio::test]
async fn values_files_are_read_by_name_and_do_not_become_files_of_the_chart() {
    let files = [
        ("app/Chart.yaml", CHART),
        ("app/extra.txt", ""),
        ("app/plain.yaml", "a: 1"),
        ("prod/files.yaml", "a: '{{ .Files.Get 1 }}'"),
    ];
    let read = async |file: &str| {
        let spec =
            format!("{{path: app, exclude: [plain.yaml], helmRelease: {{valuesFiles: [{file}]}}}}");
        repository(&files).read(&spec).await
    };
    assert_eq!(read("./plain.yaml").await, ["app/Chart.yaml", "app/plain.yaml"]);
    for file in ["../prod/files.yaml", "/prod/files.yaml"] {
        assert_eq!(read(file).await, ["app/Chart.yaml", "app/extra.txt", "prod/files.yaml"]);
    }

    let remotes = [("https://a.test/b/other:1.0.0", &[("other/values.yaml", files[3].1)][..])];
    let at_root = Repository { remotes: &remotes, ..repository(&[("Chart.yaml", CHART)]) };
    let source = "{helm: {repository: 'https://a.test/b', chart: other, version: 1.0.0}}";
    let plan = at_root.plan(&format!("helmRelease: {{valuesFrom: [{{source: {source}}}]}}")).await;
    assert_eq!(plan.values_files[0].bytes, files[3].1);
    assert_eq!(plan.tree.files_under("").map(|it| it.0).collect::<Vec<_>>(), ["Chart.yaml"]);
}

#[tokio::test]
async fn a_file_is_skipped_only_if_it_parses_and_nothing_in_it_has_a_type() {
    for (text, is_skipped) in [
        ("{\n\t\"$schema\": \"x\"\n}", true),
        ("\u{feff}replicas: 1\r\n---\r\nimage: {kind: a}\r\n", true),
        ("- {op: add, path: /a, value: {kind: b}}", true),
        ("a: [", false),
        ("# all commented out", false),
        ("replicas: 1\n---\nkind: ConfigMap", false),
        (r#"[{"apiVersion": "v1", "kind": "ConfigMap"}]"#, false),
    ] {
        let plan = repository(&[("a.yaml", MAP), ("b.json", text)]).plan("{}").await;
        assert_eq!(plan.skipped == ["b.json"], is_skipped, "{text}");
    }
}

#[tokio::test]
async fn skipping_a_file_that_had_objects_is_refused() {
    let limits = Limits::default();
    let before = repository(&[("a.yaml", MAP), ("data.yaml", "a: 1"), ("blank.yaml", "# none")]);
    let before = before.try_read("{}").await.unwrap();
    let mut revision = Revision::new(String::new(), before.digest, inputs("{}").await);
    revision.content = RevisionContent::ReadSet(before.digest);
    let skip = |file: &str| {
        crate::refuse_lost_objects(&[file.into()], &revision, before.blob.clone(), &limits)
    };
    assert!(skip("a.yaml").unwrap_err().message.starts_with("a.yaml has neither"));
    assert_eq!(["data.yaml", "blank.yaml", "new.yaml"].map(skip), [Ok(()), Ok(()), Ok(())]);
}

#[tokio::test]
async fn patterns_exclude_as_in_gitignore() {
    let files = repository(&[
        (".sourceignore", "\u{feff}# note\r\n/app/b.yaml\r\n*.tmpl.yaml\r\n"),
        ("app/a.yaml", MAP),
        ("app/b.yaml", MAP),
        ("app/c.tmpl.yaml", "{{ bad"),
        ("app/tests/.sourceignore", "!d.tmpl.yaml"),
        ("app/tests/d.tmpl.yaml", MAP),
    ]);
    for (fields, kept) in [
        ("exclude: [tests/, '*.tmpl.yaml']", &["a.yaml", "b.yaml"][..]),
        ("exclude: ['*.tmpl.yaml', '!tests/*', /a.yaml]", &["b.yaml", "tests/d.tmpl.yaml"]),
        ("exclude: ['/*', '!/app', app/tests, c.*]", &["a.yaml", "b.yaml"]),
        ("excludeFile: .sourceignore", &["a.yaml", "tests/d.tmpl.yaml"]),
    ] {
        let Layout::Parts(parts) = files.plan(&format!("{{path: app, {fields}}}")).await.layout
        else {
            panic!()
        };
        let expected: Vec<_> =
            kept.iter().map(|name| Part::Manifest(format!("app/{name}"))).collect();
        assert_eq!(parts, expected, "{fields}");
    }
    files.refuses("{path: app, excludeFile: .absent}", Reason::NotInSource, ".absent").await;
}

#[tokio::test]
async fn only_what_is_read_can_fail_or_count() {
    let mut files = repository(&[
        ("app/a.yaml", "->../shared/a.yaml"),
        ("app/more", "->../shared/more"),
        ("app/README.md", "->/outside"),
        ("shared/a.yaml", MAP),
        ("shared/more/b.yaml", MAP),
        ("outside/a.yaml", "->../../a.yaml"),
        ("dangling/a.yaml", "->b.txt"),
        ("dotted/conf.d", "->../../shared"),
        ("loop/a", "->b"),
        ("loop/b", "->a"),
        ("self/again", "->."),
        ("lfs/a.yaml", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
        ("jsonnet/main.jsonnet", "{}"),
        ("jsonnet/jsonnetfile.json", "{}"),
        ("charts/a/Chart.yaml", CHART),
        ("vendor", "=>abc"),
    ]);
    files.limits.files = 2;
    assert_eq!(files.read("path: app").await, ["app/a.yaml", "app/more/b.yaml"]);
    for (path, reason, words) in [
        ("outside", Reason::InvalidArchive, "outside/a.yaml: this link points outside"),
        ("dangling", Reason::InvalidArchive, "dangling/a.yaml: the target"),
        ("dotted", Reason::InvalidArchive, "conf.d: this link points outside"),
        ("loop", Reason::InvalidArchive, "loop of links"),
        ("self", Reason::InvalidArchive, "loop of links"),
        ("lfs", Reason::UnsupportedFile, "lfs/a.yaml is stored in Git LFS"),
        ("jsonnet", Reason::UnsupportedFile, "Jsonnet is not supported"),
        ("charts", Reason::InvalidObject, "charts/a is a Helm chart"),
        ("vendor", Reason::InvalidInclude, "submodule vendor has no URL"),
    ] {
        files.refuses(&format!("path: {path}"), reason, words).await;
    }
    files.limits.files = 1;
    files.refuses("path: app", Reason::LimitExceeded, "--max-files").await;
    files.limits = Limits { unpacked_bytes: MAP.len(), ..Limits::default() };
    files.refuses("path: app", Reason::LimitExceeded, "--max-unpacked-size").await;
}

#[tokio::test]
async fn a_submodule_is_read_in_place_unless_it_is_turned_off() {
    let modules = "[submodule \"m\"]\npath = app/more\nurl = ../more.git";
    let own = [(".gitmodules", modules), ("app/a.yaml", MAP), ("app/more", "=>abc")];
    let mut files = repository(&own);
    files.refuses("path: app", Reason::NotFound, "the submodule app/more: cannot fetch").await;
    let off = "{path: app, source: {git: {url: a, submodules: false}}}";
    assert_eq!(files.read(off).await, ["app/a.yaml"]);
    let more = [("b.yaml", MAP), ("README.md", "")];
    let remotes = [("https://git.test/team/more.git?ref=abc", &more[..])];
    files.remotes = &remotes;
    assert_eq!(files.read("path: app").await, ["app/a.yaml", "app/more/b.yaml"]);
    assert_eq!(files.try_read("path: app").await.unwrap().includes.len(), 1);
}

#[tokio::test]
async fn a_kustomization_reads_the_files_that_it_names_and_no_others() {
    let kustomization = json!({
        "Resources": ["../base", "../common/one.yaml"],
        "patches": [{"path": "../common/p.yaml"}, {"patch": "inline"}],
        "patchesStrategicMerge": ["own.yaml", "kind: Inline\n"],
        "secretGenerator": [{"files": ["key=../common/key.pem"], "envs": [".env"]}],
        "openapi": {"path": "schema.json"},
        "transformers": ["../common/plugin.yaml"],
    })
    .to_string();
    let plugin = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: ../common/q.yaml}";
    let read = [
        ("app/.env", ""),
        ("app/kustomization.yaml", kustomization.as_str()),
        ("app/own.yaml", ""),
        ("app/schema.json", ""),
        ("base/Kustomization", "resources: [a.yaml] # kept"),
        ("base/a.yaml", MAP),
        ("common/key.pem", ""),
        ("common/one.yaml", ""),
        ("common/p.yaml", ""),
        ("common/plugin.yaml", plugin),
        ("common/q.yaml", ""),
    ];
    let all =
        [&read[..], &[("app/unused.yaml", "["), ("base/README.md", ""), ("common/other.yaml", "")]]
            .concat();
    assert_eq!(repository(&all).read("path: app").await, read.map(|(path, _)| path));

    let plan = repository(&all).plan("path: app").await;
    let rewritten = staged(&plan, "app/kustomization.yaml");
    assert_eq!(rewritten["Resources"], json!(["../base", ".freshet/_up_/common/one.yaml"]));
    assert_eq!(
        rewritten["secretGenerator"][0]["files"],
        json!(["key=.freshet/_up_/common/key.pem"])
    );
    assert_eq!(
        staged(&plan, "app/.freshet/_up_/common/plugin.yaml")["path"],
        ".freshet/_up_/common/q.yaml"
    );
    assert_eq!(plan.tree.get("base/Kustomization").unwrap(), read[4].1);
    assert_eq!(super::as_written("in .freshet/_up_/_up_/a.yaml"), "in ../../a.yaml");
}

#[tokio::test]
async fn a_kustomization_is_refused_with_the_cause_and_without_a_credential() {
    let remotes: &[(&str, Texts<'_>)] = &[
        (
            "https://git.test/a.git",
            &[
                ("kustomization.yaml", "resources: ['https://git.test/b.git']"),
                ("up/kustomization.yaml", "resources: [../../../../a.yaml]"),
            ],
        ),
        (
            "https://git.test/b.git",
            &[("kustomization.yaml", "resources: ['https://git.test/a.git']")],
        ),
    ];
    let many: Vec<_> = (0..201).map(|number| format!("https://git.test/{number}.yaml")).collect();
    for (fields, reason, words) in [
        (json!({"components": ["../outside"]}), Reason::KustomizeFailed, "not in the source"),
        (
            json!({"patches": [{"path": "/etc/passwd"}]}),
            Reason::KustomizeFailed,
            "not in the source",
        ),
        (
            json!({"resources": ["https://git.test/a.git//up"]}),
            Reason::KustomizeFailed,
            "not in the source",
        ),
        (json!({"resources": ["."]}), Reason::InvalidInclude, "circle"),
        (json!({"resources": ["https://git.test/a.git"]}), Reason::InvalidInclude, "circle"),
        (
            json!({"resources": ["https://git.test/a.git//absent"]}),
            Reason::InvalidInclude,
            "no path ./absent",
        ),
        (
            json!({"resources": ["https://me:hunter2@a.test/a.yaml?hunter2"]}),
            Reason::NotFound,
            "https://a.test/a.yaml",
        ),
        (
            json!({"resources": ["file:///srv/a.git"]}),
            Reason::InvalidInclude,
            "is not an HTTP file",
        ),
        (json!({"resources": many}), Reason::LimitExceeded, "more than 200 includes"),
        (
            json!({"helmCharts": [{"name": "../a", "repo": "https://a.test"}]}),
            Reason::KustomizeFailed,
            "not valid",
        ),
        (json!({"helmCharts": [{"name": "a"}]}), Reason::InvalidInclude, "no repo"),
    ] {
        let files = [("kustomization.yaml", &*fields.to_string()), ("a.yaml", MAP)];
        Repository { remotes, ..repository(&files) }.refuses("{}", reason, words).await;
    }
}

#[tokio::test]
async fn bases_are_nested_ten_deep_at_most() {
    let next = |number| format!("resources: ['https://git.test/{number}.git']");
    let chain: BTreeMap<_, _> =
        (1..20).map(|it| (format!("https://git.test/{it}.git"), next(it + 1))).collect();
    let files: Vec<_> = chain.values().map(|text| [("kustomization.yaml", &**text)]).collect();
    let remotes: Vec<_> =
        chain.keys().zip(&files).map(|(url, files)| (&**url, &files[..])).collect();
    let own = [("kustomization.yaml", &*next(1))];
    let repository = Repository { remotes: &remotes, ..repository(&own) };
    repository.refuses("{}", Reason::LimitExceeded, "10 deep at https://git.test/11.git").await;
}

#[tokio::test]
async fn a_url_that_gives_a_web_page_is_a_repository() {
    let files = Repository {
        remotes: &[
            ("https://git.test/org/repo/base", &[("", "<html>")]),
            (
                "https://git.test/org/repo",
                &[("base/kustomization.yaml", "resources: [a.yaml]"), ("base/a.yaml", MAP)],
            ),
        ],
        ..repository(&[("kustomization.yaml", "resources: ['https://git.test/org/repo/base']")])
    };
    let includes = files.try_read("{}").await.unwrap().includes;
    assert_eq!(
        includes.iter().map(|it| &it.url).collect::<Vec<_>>(),
        ["https://git.test/org/repo"]
    );
    let plan = files.plan("{}").await;
    let base = staged(&plan, "kustomization.yaml")["resources"][0].as_str().unwrap().to_owned();
    assert_eq!(plan.tree.get(&format!("{base}/a.yaml")).unwrap(), MAP);
}

#[tokio::test]
async fn an_overlay_replaces_an_image_of_the_same_name_and_can_create_the_kustomization() {
    let files = repository(&[
        ("app/kustomization.yaml", "images: [{name: a, newTag: old}, {name: b}]"),
        ("app/inner.yaml", ""),
        ("plain.yaml", ""),
        ("values.yaml", "a: 1"),
        (".hidden.yaml", ""),
    ]);
    let overlay = "kustomize: {images: [{name: a, newTag: new}]}";
    let inner =
        staged(&files.plan(&format!("{{path: app, {overlay}}}")).await, "app/kustomization.yaml");
    assert_eq!(inner["images"], json!([{"name": "a", "newTag": "new"}, {"name": "b"}]));
    assert_eq!(
        staged(&files.plan(overlay).await, "kustomization.yaml")["resources"],
        json!(["app", "plain.yaml"])
    );
}

#[tokio::test]
async fn a_chart_reads_its_other_files_only_if_something_mentions_files() {
    let core = ["app/.helmignore", "app/Chart.yaml", "app/templates/a.yaml"];
    for (template, values, reads_readme) in [
        ("{{ .Values }}", "{}", false),
        ("{{ $.Files.Get `a` }}", "{}", true),
        ("", "{a: '{{ .Files }}'}", true),
    ] {
        let files = [
            (core[0], "ci/\n*.bak"),
            (core[1], CHART),
            (core[2], template),
            ("app/README.md", ""),
            ("app/ci/values.yaml", ""),
            ("app/templates/a.bak", ""),
        ];
        let mut read = repository(&files)
            .read(&format!("{{path: app, helmRelease: {{values: {values}}}}}"))
            .await;
        assert_eq!(
            read.extract_if(.., |path| path == "app/README.md").count() == 1,
            reads_readme,
            "{template}"
        );
        assert_eq!(read, core);
    }
}

#[tokio::test]
async fn dependencies_come_from_the_lock_and_from_other_folders() {
    let chart = "dependencies:
        - {name: db, version: 1.x.x, repository: 'https://charts.test/'}
        - {name: base, version: '*', repository: 'file://../base'}
        - {name: kept, version: 9.0.0, repository: 'oci://charts.test'}";
    let lock = |version| {
        format!(
            "dependencies: [{{name: db, version: {version}, repository: 'https://charts.test'}}]"
        )
    };
    let remotes: &[(&str, Texts<'_>)] = &[
        ("https://charts.test/db:1.2.0", &[("db/Chart.yaml", "name: locked")]),
        ("https://charts.test/db:1.x.x", &[("db/Chart.yaml", "name: newest")]),
    ];
    let files = [
        ("app/Chart.yaml", chart),
        ("app/charts/x/Chart.yaml", "name: kept"),
        ("base/Chart.yaml", "{name: base, version: 0.1.0}"),
    ];
    let (current, outdated) = (lock("1.2.0"), lock("2.0.0"));
    for (lock, name) in [(("app/Chart.lock", &*current), "locked"), (("other", ""), "newest")] {
        let files = [&files[..], &[lock]].concat();
        let plan = Repository { remotes, ..repository(&files) }.plan("path: app").await;
        let names =
            plan.tree.files_under("app/charts").map(|(path, _)| staged(&plan, path)["name"].take());
        assert_eq!(names.collect::<Vec<_>>(), [name, "base", "kept"]);
    }
    let locked = [&files[..], &[("app/Chart.lock", &*outdated)]].concat();
    repository(&locked)
        .refuses("path: app", Reason::InvalidInclude, "helm dependency update")
        .await;
    for (repository_url, words) in
        [("file://.", "circle"), ("file://../..", "has no chart"), ("@stable", "must have")]
    {
        let chart = format!(
            "name: a\nversion: 1.0.0\ndependencies: [{{name: a, version: 1.x, repository: '{repository_url}'}}]"
        );
        repository(&[("app/Chart.yaml", &chart)])
            .refuses("path: app", Reason::InvalidInclude, words)
            .await;
    }
}

#[tokio::test]
async fn a_providers_components_are_taken_only_if_its_series_has_a_supported_contract() {
    let inputs = inputs("clusterAPI: {type: ControlPlane, name: a}").await;
    let metadata = "releaseSeries:
        - {major: 0, minor: 4, contract: v1alpha4}
        - {major: 1, minor: 0, contract: v1beta1}";
    let file = "control-plane-components.yaml";
    let tree =
        crate::testing::tree(&[("metadata.yaml", metadata), ("components.yaml", ""), (file, "")]);
    let blob = Content::Tree(tree).into_blob();
    for (version, expected) in [
        ("v1.0.3", Ok(file)),
        ("", Ok(file)),
        ("v0.4.0", Err(Reason::UnsupportedContract)),
        ("v1.1.0", Err(Reason::InvalidMetadata)),
    ] {
        let plan = Plan::of(blob.clone(), &inputs, version, false, &Limits::default());
        let found = plan.map(|plan| plan.roles.into_keys().collect()).map_err(|fault| fault.reason);
        assert_eq!(found, expected.map(|file| vec![file.to_owned()]), "{version}");
    }
}

#[tokio::test]
async fn a_dependency_in_another_folder_must_have_the_name_and_version_that_are_asked_for() {
    let chart =
        "dependencies: [{name: base, version: 0.1.0, alias: web, repository: 'file://../base'}]";
    for about in ["{name: base, version: 0.2.0}", "{name: other, version: 0.1.0}"] {
        let files = [("app/Chart.yaml", chart), ("base/Chart.yaml", about)];
        repository(&files)
            .refuses("path: app", Reason::InvalidInclude, "must be version 0.1.0")
            .await;
    }
}

#[tokio::test]
async fn no_pattern_takes_a_template_out_of_a_packaged_dependency() {
    let dependency = [
        ("db/Chart.yaml", "name: db"),
        ("db/.helmignore", "secret.yaml"),
        ("db/templates/secret.yaml", ""),
    ];
    let files = [
        (".sourceignore", "secret.yaml"),
        (
            "app/Chart.yaml",
            "dependencies: [{name: db, version: 1.0.0, repository: 'https://charts.test'}]",
        ),
        ("app/templates/secret.yaml", ""),
    ];
    let repository = Repository {
        remotes: &[("https://charts.test/db:1.0.0", &dependency)],
        ..repository(&files)
    };
    let plan = repository.plan("{path: app, excludeFile: .sourceignore}").await;
    let secrets = plan
        .tree
        .files_under("")
        .map(|(path, _)| path)
        .filter(|path| path.ends_with("secret.yaml"));
    assert_eq!(secrets.collect::<Vec<_>>(), ["app/charts/dependency-1/templates/secret.yaml"]);
}

#[tokio::test]
async fn a_read_set_of_one_folder_is_not_taken_for_a_packaged_chart() {
    let kustomization = "{helmGlobals: {chartHome: ..}, helmCharts: [{name: app}], commonAnnotations: {a: \"\\u007f\"}}";
    let files =
        [("README.md", ""), ("app/Chart.yaml", CHART), ("app/kustomization.yaml", kustomization)];
    let plan = repository(&files).plan("{}").await;
    assert!(
        matches!(&plan.layout, Layout::Parts(parts) if *parts == [Part::Kustomization("app".into())])
    );
    assert!(!plan.tree.get("app/kustomization.yaml").unwrap().contains(&0x7f));
}

#[tokio::test]
async fn a_plugin_that_is_patched_may_read_its_whole_folder() {
    let files = [
        ("app/kustomization.yaml", "transformers: [../plugins]"),
        ("app/named-by-a-patch.yaml", ""),
        ("plugins/kustomization.yaml", "patches: [{patch: '[]'}]"),
        ("two/Kustomization", ""),
        ("two/kustomization.yml", ""),
    ];
    assert!(repository(&files).plan("path: app").await.tree.get(files[1].0).is_some());
    repository(&files).refuses("path: two", Reason::KustomizeFailed, "is in two files").await;
}
