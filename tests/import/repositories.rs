//! `freshet import -f FOLDER`, and writing the repository back.

use std::collections::BTreeMap;
use std::path::Path;

use freshet_testbed::{Output, Scratch};
use serde_json::{Value, json};

use super::yaml;
use crate::kubectl_parity::ours;
use crate::support::{assert_has, config_map, freshet, manifest};

const URL: &str = "https://git.test/team/fleet";

fn kustomization(name: &str, more: &str) -> String {
    format!(
        "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: {name}, namespace: flux-system}}\n\
         spec:\n  prune: true\n  sourceRef: {{kind: GitRepository, name: flux-system}}\n  {}\n",
        more.replace('\n', "\n  ")
    )
}

fn application(name: &str, path: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: {name}\nspec:\n  \
         destination: {{name: in-cluster, namespace: argocd}}\n  source: {{repoURL: '{URL}', path: '{path}'}}\n"
    )
}

const RELEASE: &str = "# The shop.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
spec:
  chart: {spec: {chart: shop, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}
  valuesFrom: [{kind: ConfigMap, name: values}]
  values:
    # One for each zone.
    replicas: ${REPLICAS:=1}
    host: \"shop.${DOMAIN}\"
    script: echo $${HOME}
";

/// Two clusters that share the base of a HelmRelease.
fn flux_files() -> Vec<(String, String)> {
    let defaults = r"patches:
- target: {kind: Kustomization, name: apps}
  patch: |
    - {op: add, path: /spec/timeout, value: 7m}
    - op: add
      path: /spec/patches
      value: [{target: {kind: HelmRelease}, patch: '- {op: add, path: /spec/install, value: {crds: Skip}}'}]";
    let source = format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {{name: flux-system, namespace: flux-system}}\nspec: {{url: '{URL}', ref: {{branch: main}}}}\n"
    );
    let controller = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: source-controller, namespace: flux-system, labels: {app.kubernetes.io/part-of: flux}}}";
    let base = "namespace: shop\nresources:\n  - release.yaml\n  - repository.yaml\n  # - off.yaml\n\
        configMapGenerator: [{name: values, literals: ['values.yaml={}']}]\nconfigurations: [names.yaml]\n";
    let mut files: Vec<_> = [
        ("apps/base/kustomization.yaml", base),
        ("apps/base/release.yaml", RELEASE),
        ("apps/base/off.yaml", &RELEASE.replace("shop", "idle")),
        ("apps/base/repository.yaml", "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts}, spec: {url: 'https://charts.test'}}"),
        ("apps/base/names.yaml", "nameReference: [{kind: ConfigMap, version: v1, fieldSpecs: [{path: spec/valuesFrom/name, kind: HelmRelease}]}]"),
        ("apps/staging/kustomization.yaml", "resources: [../base]\nnamePrefix: ''\n"),
        ("apps/production/kustomization.yaml", "resources: [../base]\npatches:\n  - path: larger.yaml\n"),
        ("apps/production/larger.yaml", "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop, namespace: shop}, spec: {values: {size: large}}}"),
    ]
    .map(|(name, text)| (name.to_owned(), text.to_owned()))
    .into();
    for (cluster, replicas) in [("staging", "1"), ("production", "3")] {
        let root = kustomization("flux-system", &format!("path: ./clusters/{cluster}\n{defaults}"));
        let variables = "postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}";
        let mut settings = config_map("settings", "");
        settings["metadata"]["namespace"] = "flux-system".into();
        settings["data"] = json!({"REPLICAS": replicas, "DOMAIN": format!("{cluster}.test")});
        let own = [
            (
                "flux-system/kustomization.yaml",
                "resources:\n- gotk-components.yaml\n- gotk-sync.yaml\n".into(),
            ),
            ("flux-system/gotk-components.yaml", controller.into()),
            ("flux-system/gotk-sync.yaml", format!("{source}{root}")),
            (
                "apps.yaml",
                manifest(&[settings])
                    + &kustomization("apps", &format!("path: ./apps/{cluster}\n{variables}")),
            ),
        ];
        files.extend(own.map(|(name, text)| (format!("clusters/{cluster}/{name}"), text)));
    }
    files
}

fn saved(files: &[(String, String)], save: impl Fn(&str) -> Vec<u8>) -> Scratch {
    let scratch = Scratch::new().unwrap();
    for (name, text) in files {
        scratch.write(&format!("fleet/{name}"), save(text)).unwrap();
    }
    scratch
}

async fn import(scratch: &Scratch, folder: &str, flags: &[&str]) -> Output {
    let folder = scratch.path().join("fleet").join(folder).display().to_string();
    freshet(&[&["import", "--offline", "-f", &folder], flags].concat(), "").await
}

fn by_name(components: &[Value]) -> BTreeMap<String, Value> {
    let own = components.iter().filter(|it| it["apiVersion"] == "freshet.dev/v1alpha1");
    own.map(|it| (it["metadata"]["name"].as_str().unwrap().into(), it.clone())).collect()
}

fn printed(output: &Output) -> BTreeMap<String, Value> {
    by_name(&ours(output.stdout.as_bytes()).unwrap())
}

/// What `component` renders from the checkout `root`, with `others` beside it.
async fn render(component: &Value, others: &[Value], root: &Path) -> Vec<Value> {
    let input = manifest(&[std::slice::from_ref(component), others].concat());
    let arguments = ["render", "-f", "-", "--source", root.to_str().unwrap(), "--repository", URL];
    ours(freshet(&arguments, input).await.success().unwrap().as_bytes()).unwrap()
}

#[tokio::test]
async fn a_cluster_is_followed_from_its_root_with_the_defaults_and_variables_of_its_parents() {
    let scratch = saved(&flux_files(), |it| it.into());
    let output = import(&scratch, "clusters/production", &[]).await;
    let all = printed(&output);
    assert_eq!(
        all.keys().collect::<Vec<_>>(),
        ["apps", "flux-system", "shop"],
        "{}",
        output.stderr
    );
    assert_eq!(all["apps"]["spec"]["timeout"], "7m");
    let release = &all["shop"]["spec"]["helmRelease"];
    assert_eq!(release["crds"], "Skip");
    assert_eq!(
        release["values"],
        json!({"replicas": 3, "host": "shop.production.test", "script": "echo ${HOME}", "size": "large"})
    );
    let kinds = render(&all["flux-system"], &[], &scratch.path().join("fleet")).await;
    assert_eq!(kinds.iter().map(|it| &it["kind"]).collect::<Vec<_>>(), ["ConfigMap"]);

    let whole = import(&scratch, "", &[]).await;
    assert_eq!((whole.code, &*whole.stdout), (Some(1), ""));
    assert_has(&whole.stderr, "several clusters (./clusters/production, ./clusters/staging)");
    assert_has(&whole.stderr, "nothing seems to deliver them: apps/base/off.yaml");
}

#[tokio::test]
async fn files_as_people_save_them_give_the_same_components() {
    let clean = import(&saved(&flux_files(), |it| it.into()), "clusters/staging", &[])
        .await
        .success()
        .unwrap();
    let scratch = saved(&flux_files(), |it| format!("\u{feff}{}", it.replace('\n', "\r\n")).into());
    assert_eq!(import(&scratch, "clusters/staging", &[]).await.success().unwrap(), clean);
    let root = scratch.path().join("fleet");
    import(&scratch, "clusters/staging", &["--write", root.to_str().unwrap()])
        .await
        .success()
        .unwrap();
    assert_has(
        std::fs::read_to_string(root.join("apps/base/release.yaml")).unwrap(),
        "kind: Component\r\n",
    );
}

#[tokio::test]
async fn the_written_repository_gives_each_cluster_its_own_components() {
    let scratch = saved(&flux_files(), |it| it.into());
    let (root, new) = (scratch.path().join("fleet"), scratch.path().join("new"));
    let taken = import(&scratch, "", &["--write", root.join("apps").to_str().unwrap()]).await;
    assert_has(taken.stderr, "the folder is not empty");
    let output = import(&scratch, "clusters/staging", &["--write", new.to_str().unwrap()]).await;
    assert_has(&output.stderr, "./clusters/production shares files, and is rewritten too");
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    let read = |name: &str| std::fs::read_to_string(new.join(name)).unwrap();
    assert_eq!(std::fs::read_to_string(root.join("apps/base/release.yaml")).unwrap(), RELEASE);
    assert!(read("apps/base/release.yaml").starts_with("# The shop.\n"));
    assert_has(
        read("apps/base/release.yaml"),
        "# One for each zone.\n      replicas: ${REPLICAS:=1}\n",
    );
    assert_has(read("apps/base/kustomization.yaml"), "  - release.yaml\n  # - off.yaml\n");
    assert_eq!(
        yaml(&read("apps/production/larger.yaml"))["spec"],
        json!({"helmRelease": {"values": {"size": "large"}}})
    );
    assert!(
        !new.join("apps/base/repository.yaml").exists()
            && !new.join("clusters/staging/flux-system/gotk-components.yaml").exists()
    );

    for cluster in ["staging", "production"] {
        let wanted = &printed(&import(&scratch, &format!("clusters/{cluster}"), &[]).await)["shop"];
        let first = render(
            &yaml(&read(&format!("clusters/{cluster}/flux-system/gotk-sync.yaml"))),
            &[],
            &new,
        )
        .await;
        let settings: Vec<_> =
            first.iter().filter(|it| it["kind"] == "ConfigMap").cloned().collect();
        let second = render(&by_name(&first)["apps"], &settings, &new).await;
        let shop = &by_name(&second)["shop"];
        assert_eq!(
            (&shop["spec"], &shop["metadata"]["namespace"]),
            (&wanted["spec"], &json!("freshet-system"))
        );
        assert!(!manifest(&[first, second].concat()).contains("fluxcd.io/v"));
    }
}

#[tokio::test]
async fn a_component_whose_variables_are_not_in_the_files_waits_for_an_approval() {
    let mut files = flux_files();
    for (_, text) in &mut files {
        *text = text.replace("kind: ConfigMap, name: settings", "kind: Secret, name: unseen");
    }
    let (scratch, flag) = (saved(&files, |it| it.into()), "--write");
    let new = scratch.path().join("new");
    let output = import(&scratch, "clusters/staging", &[flag, new.to_str().unwrap()]).await;
    assert_has(&output.stderr, "the files do not have the values of Secret flux-system/unseen");
    let spec = &printed(&output)["shop"]["spec"];
    assert_eq!(
        [&spec["helmRelease"]["values"]["host"], &spec["revision"]["policy"]],
        ["shop.${DOMAIN}", "Approve"]
    );
    assert!(
        !std::fs::read_to_string(new.join("apps/base/release.yaml")).unwrap().contains("Approve")
    );
}

#[tokio::test]
async fn old_objects_that_cannot_be_read_are_an_error() {
    let mut files = flux_files();
    files.push((
        "apps/base/release.yaml".into(),
        RELEASE.replace("name: shop\n", "name: shop: a\n"),
    ));
    let output = import(&saved(&files, |it| it.into()), "clusters/staging", &[]).await;
    assert_eq!(output.code, Some(1));
    assert_has(&output.stderr, "apps/base/release.yaml");
}

#[tokio::test]
async fn an_app_of_apps_is_followed_through_a_chart_and_an_application_set() {
    let set = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: teams}}\nspec:\n  goTemplate: true\n  \
         generators: [{{git: {{repoURL: '{URL}', directories: [{{path: 'teams/*'}}, {{path: teams/off, exclude: true}}]}}}}]\n  \
         template:\n    metadata: {{name: '{{{{ .path.basename | normalize }}}}'}}\n    \
         spec: {{destination: {{name: in-cluster, namespace: teams}}, source: {{repoURL: '{URL}', path: '{{{{ .path.path }}}}'}}}}\n"
    );
    let shared = manifest(&[config_map("shared", "")]);
    let files = [
        ("bootstrap/root.yaml", application("root", "apps")),
        ("apps/all.yaml", format!("{set}{}", application("chart", "chart"))),
        ("chart/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}".into()),
        ("chart/templates/web.yaml", application("{{ .Release.Name }}-web", "web")),
        ("web/map.yaml", manifest(&[config_map("web", "")])),
        ("web/.argocd-source.yaml", "directory: {recurse: true}".into()),
        ("teams/Team_A/map.yaml", shared.clone()),
        ("teams/b/map.yaml", shared.clone()),
        ("teams/off/map.yaml", shared),
    ];
    let scratch = saved(&files.map(|(name, text)| (name.to_owned(), text)), |it| it.into());
    let new = scratch.path().join("new");
    let output = import(&scratch, "", &["--no-sets", "--write", new.to_str().unwrap()]).await;
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    assert_has(&output.stderr, "b leaves out ConfigMap teams/shared, which team-a delivers too");
    let all = printed(&output);
    assert_eq!(all.keys().collect::<Vec<_>>(), ["b", "chart", "chart-web", "root", "team-a"]);
    assert_eq!(
        [&all["b"]["spec"]["exclude"], &all["chart-web"]["spec"]["exclude"]],
        [&json!(["/*/"]), &Value::Null]
    );

    let root = yaml(&std::fs::read_to_string(new.join("bootstrap/root.yaml")).unwrap());
    let children = by_name(&render(&root, &[], &new).await);
    assert_eq!(children.keys().collect::<Vec<_>>(), ["b", "chart", "team-a"]);
    let [web] = &render(&children["chart"], &[], &new).await[..] else { panic!("one object") };
    assert_eq!(web["spec"], all["chart-web"]["spec"]);
}

/// The result of writing the Flux repository back, with `more` in place of its files.
async fn written_with(more: &[(&str, &str)]) -> (Output, Scratch) {
    let more = more.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned()));
    let scratch = saved(&flux_files().into_iter().chain(more).collect::<Vec<_>>(), |it| it.into());
    let new = scratch.path().join("new");
    (import(&scratch, "clusters/production", &["--write", new.to_str().unwrap()]).await, scratch)
}

#[tokio::test]
async fn placeholders_keep_the_types_and_the_meaning_that_they_have_in_flux() {
    let release = RELEASE.replace("version: 1.0.0", "version: '${VERSION:=1.x}'").replace(
        "  values:\n",
        "  suspend: ${OFF:=false}\n  values:\n    quoted: \"${REPLICAS}\"\n",
    );
    let (output, scratch) = written_with(&[("apps/base/release.yaml", &release)]).await;
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    assert_eq!(printed(&output)["shop"]["spec"]["helmRelease"]["values"]["quoted"], 3);
    let written =
        std::fs::read_to_string(scratch.path().join("new/apps/base/release.yaml")).unwrap();
    assert_has(written, "semver: ${VERSION:=1.x}\n");
}

#[tokio::test]
async fn an_overlay_that_deletes_an_old_object_deletes_its_component() {
    let deletion = "resources: [../base]\npatches:\n- target: {kind: HelmRelease, name: shop}\n  \
        patch: '{$patch: delete, apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: any}}'\n";
    let (output, scratch) = written_with(&[("apps/staging/kustomization.yaml", deletion)]).await;
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    let written =
        std::fs::read_to_string(scratch.path().join("new/apps/staging/kustomization.yaml"))
            .unwrap();
    assert_eq!(
        yaml(&written)["patches"][0]["target"],
        json!({"group": "freshet.dev", "kind": "Component", "name": "shop"})
    );
}

#[tokio::test]
async fn neither_a_secret_value_nor_a_stand_in_is_written() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: flux-system}, stringData: {TOKEN: hunter2}}";
    let source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, \
        metadata: {name: own, namespace: flux-system}, spec: {url: 'https://charts.test/${TOKEN}'}}";
    let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: own, namespace: flux-system}, \
        spec: {chart: {spec: {chart: a, sourceRef: {kind: HelmRepository, name: own}}}}}";
    let sources = kustomization(
        "sources",
        "path: ./sources\npostBuild: {substituteFrom: [{kind: Secret, name: token}]}",
    );
    let files = [
        ("clusters/production/more.yaml", &*format!("{secret}\n---\n{release}\n{sources}")),
        ("sources/own.yaml", source),
    ];
    let (output, scratch) = written_with(&files).await;
    assert_has(
        output.stderr,
        "HelmRelease flux-system/own: not written: its source has placeholders",
    );
    let written =
        std::fs::read_to_string(scratch.path().join("new/clusters/production/more.yaml")).unwrap();
    assert!(!written.contains("charts.test"), "{written}");

    let encrypted = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop, namespace: shop}, \
        spec: {values: {size: 'ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]'}}, sops: {mac: 'ENC[AES256_GCM,data:YQ==]'}}";
    let apps = kustomization(
        "apps",
        "path: ./apps/production\ndecryption: {provider: sops, secretRef: {name: age}}",
    );
    let (output, scratch) = written_with(&[
        ("apps/production/larger.yaml", encrypted),
        ("clusters/production/apps.yaml", &apps),
    ])
    .await;
    assert_has(
        output.stderr,
        "error: HelmRelease shop/shop: sops: the object or a patch for it is encrypted",
    );
    assert_eq!(
        std::fs::read_to_string(scratch.path().join("new/apps/production/larger.yaml")).unwrap(),
        encrypted
    );
}

#[tokio::test]
async fn the_old_objects_of_another_cluster_are_not_imported() {
    let apps =
        kustomization("apps", "path: ./apps/production\nkubeConfig: {secretRef: {name: edge}}");
    let mut files = flux_files();
    files.push(("clusters/production/apps.yaml".into(), apps));
    let output = import(&saved(&files, |it| it.into()), "clusters/production", &[]).await;
    assert_has(&output.stderr, "are in another cluster, and are not imported");
    assert_eq!(printed(&output).keys().collect::<Vec<_>>(), ["apps", "flux-system"]);
}
