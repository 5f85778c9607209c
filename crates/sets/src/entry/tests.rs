use freshet_manifest::ListingEntry;

use super::*;

fn object(name: &str, key: &str) -> Value {
    json!({"metadata": {"name": name, "namespace": "fleet"}, "data": {key: "aHVudGVyMg=="}})
}

fn folders(glob: &str, exclude: &[&str]) -> Result<Vec<Entry>, String> {
    let files = ["apps/Shop_EU/a", "apps/web/deep/a", "apps/.old/a", "apps/file", ".ci/jobs/a"];
    let files = files.map(|path| (path.to_owned(), ListingEntry::File("".into())));
    let submodule = ("apps/vendored".to_owned(), ListingEntry::Submodule("1".into()));
    let source = json!({"git": {"url": "https://a.test/a.git"}});
    let generator = json!({"source": source, "glob": glob, "exclude": exclude});
    let listing = files.into_iter().chain([submodule]).collect();
    Entry::of_folders(&serde_json::from_value(generator).unwrap(), &listing)
}

#[test]
fn each_cluster_is_one_entry_and_other_secrets_are_none() {
    let (mut leaving, mut bootstrap) = (object("leaving", ""), object("machine", "value"));
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    bootstrap["type"] = "cluster.x-k8s.io/secret".into();
    let secrets = [
        object("eu-kubeconfig", "value"),
        object("leaving-kubeconfig", "value"),
        object("edge", "kubeconfig"),
        object("login", "password"),
        bootstrap,
    ];
    let entries = Entry::of_clusters(&[object("eu", ""), leaving], &secrets, "home");
    let references = entries.iter().map(|it| it.defaults["kubeConfig"]["secretRef"].clone());
    let expected = json!([
        {"name": "edge", "key": "kubeconfig", "namespace": "fleet"},
        {"name": "eu-kubeconfig", "key": "value", "namespace": "fleet"},
    ]);
    assert_eq!(references.collect::<Value>(), expected);
}

#[test]
fn an_entry_has_no_data_of_its_secret_and_no_label_replaces_its_name() {
    let mut secret = object("eu", "value");
    secret["metadata"]["labels"] = json!({"name": "other", "secretName": "other", "tier": "a"});
    secret["metadata"]["annotations"] = json!({COPIES[0]: secret.to_string(), "owner": "b"});
    let entry = Entry::of_clusters(&[], &[secret], "fleet").remove(0);
    assert!(!json!(entry.fields).to_string().contains("aHVudGVyMg"));
    let text = entry.fill_text("{{name}} {{secretName}} {{tier}} {{annotations.owner}}");
    assert_eq!(text.unwrap(), "eu eu a b");
}

#[test]
fn a_glob_finds_folders_and_submodules_but_no_hidden_folder() {
    let paths = |glob, exclude: &[&str]| -> Vec<_> {
        folders(glob, exclude).unwrap().iter().map(|it| it.fill_text("{{path}}").unwrap()).collect()
    };
    assert_eq!(paths("./apps/*/", &[]), ["apps/Shop_EU", "apps/vendored", "apps/web"]);
    assert_eq!(paths("apps/**", &["apps/v*", "apps/S*"]), ["apps/web", "apps/web/deep"]);
    assert_eq!(paths(".ci/*", &[]), [".ci/jobs"]);
    assert_eq!(paths("{.cinema,*}/jobs", &[]), [""; 0]);
    assert!(folders("apps/[", &[]).unwrap_err().starts_with("spec.forEach.folders.glob: "));
}

#[test]
fn a_folder_gives_a_valid_name_and_the_source_and_the_path_by_default() {
    let entry = folders("apps/S*", &[]).unwrap().remove(0);
    assert_eq!(
        entry.fill_text("{{name}} {{folder}} {{segments.0}}").unwrap(),
        "shop-eu Shop_EU apps"
    );
    let spec = entry.fill_spec(&json!({})).unwrap();
    assert_eq!(spec["path"], "apps/Shop_EU");
    assert_eq!(spec["source"]["git"]["url"], "https://a.test/a.git");
    assert_eq!(
        entry.fill_spec(&json!({"path": "{{path}}/eu"})).unwrap()["path"],
        "apps/Shop_EU/eu"
    );
    let chart = json!({"source": {"helm": {"repository": "https://b.test", "chart": "b"}}});
    assert_eq!(entry.fill_spec(&chart), Ok(chart));
}
