//! What `freshet render` makes of encrypted files.

use freshet_testbed::{Origin, Output, Scratch};
use serde_json::{Value, json};

use super::{CHART, Key, ONLY_DATA, assert_no_secret, decoded, run, secret, with_decryption};
use crate::support::{app, archive_source, assert_has, config_map, freshet, manifest, tgz};

/// A Component, and the objects that it names.
struct Case {
    spec: Value,
    objects: Vec<Value>,
    _origin: Origin,
}

impl Case {
    async fn of_bytes(bytes: Vec<u8>) -> Self {
        let origin = Origin::start().await.unwrap();
        Self { spec: archive_source(&origin, bytes), objects: Vec::new(), _origin: origin }
    }

    async fn of(files: &[(&str, &str)]) -> Self {
        Self::of_bytes(tgz(&[files, &[("README.md", "text")]].concat())).await
    }

    /// `keys` are the entries of the Secret for `decryption`. Without them, that field is not set.
    async fn render(&self, keys: Option<&Value>) -> Output {
        let spec = keys.map_or(self.spec.clone(), |_| with_decryption(self.spec.clone()));
        let metadata = |name| json!({"name": name});
        let own = [
            json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata("app"), "spec": spec}),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("sops-age"), "stringData": keys}),
        ];
        freshet(&["render", "-f", "-", "-o", "json"], manifest(&[&own, &self.objects[..]].concat()))
            .await
    }

    /// The rendered objects, by name.
    async fn objects(&self, keys: Option<&Value>) -> Value {
        let list: Value =
            serde_json::from_str(&self.render(keys).await.success().unwrap()).unwrap();
        let named = |it: &Value| (it["metadata"]["name"].as_str().unwrap().to_owned(), it.clone());
        list["items"].as_array().unwrap().iter().map(named).collect()
    }

    async fn decrypted(&self, key: &Key) -> Value {
        self.objects(Some(&key.entries())).await
    }

    async fn refusal(&self, keys: Option<&Value>) -> String {
        let output = self.render(keys).await;
        assert_eq!((output.code, &*output.stdout), (Some(1), ""), "{}", output.stderr);
        assert_no_secret(&output.stderr);
        output.stderr
    }

    async fn assert_refused_without_the_key(&self, file: &str) {
        let start = format!("{file} is encrypted with SOPS, and");
        assert_has(self.refusal(None).await, &format!("{start} spec.decryption is not set"));
        let wrong = Key::new().await.entries();
        assert_has(self.refusal(Some(&wrong)).await, &format!("{start} no key in the Secret"));
    }
}

fn generator(kind: &str, field: &str, files: &str) -> String {
    format!(
        "generatorOptions: {{disableNameSuffixHash: true}}\n{kind}: [{{name: app, {field}: [{files}]}}]"
    )
}

fn template(kind: &str, value: &str) -> String {
    let field = if kind == "Secret" { "stringData" } else { "data" };
    format!(
        "apiVersion: v1\nkind: {kind}\nmetadata:\n  name: app\n{field}:\n  value: {{{{ {value} }}}}\n"
    )
}

#[tokio::test]
async fn a_manifest_is_decrypted_however_it_was_encrypted_and_saved() {
    let key = Key::new().await;
    let plain = secret("db", "hunter2 \"é\"\r\n---\n");
    let usual = key.encrypt("yaml", &[ONLY_DATA], &plain).await;
    let as_json = freshet_manifest::parse(plain.as_bytes(), &freshet_manifest::Limits::default());
    let as_json = key.encrypt("json", &[ONLY_DATA], as_json.unwrap().to_string()).await;
    let utf16 = "\u{feff}".encode_utf16().chain(usual.encode_utf16()).flat_map(u16::to_le_bytes);
    for (case, bytes) in [
        ("usual", usual.clone().into_bytes()),
        (
            "every field",
            key.encrypt("yaml", &[], format!("# remark\n{plain}---\n# end\n")).await.into(),
        ),
        ("binary", key.encrypt("binary", &[], &plain).await.into()),
        ("linted", format!("# yaml-language-server: $schema=a\n---\n{usual}").into()),
        ("Windows", format!("\u{feff}{}", usual.replace('\n', "\r\n")).into()),
        ("PowerShell", utf16.collect()),
        ("JSON", format!("\u{feff}{}", as_json.replace('\n', "\r\n")).into()),
    ] {
        let objects = Case::of_bytes(bytes).await.decrypted(&key).await;
        let expected = json!({"db": {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "db", "namespace": "freshet-system"},
            "stringData": {"password": "hunter2 \"é\"\r\n---\n"},
        }});
        assert_eq!(objects, expected, "{case}");
    }
}

#[tokio::test]
async fn joined_files_are_decrypted_each_with_its_own_key_whatever_the_source_configures() {
    let (one, other) = (Key::new().await, Key::new().await);
    let two_documents = format!("{}---\n{}", secret("a", "hunter2-a"), secret("b", "hunter2-b"));
    let joined = [
        one.encrypt("yaml", &[ONLY_DATA], two_documents).await,
        app("plain"),
        other.secret("c", "hunter2-c").await,
    ];
    let case =
        Case::of(&[("all.sops.yaml", &joined.join("---\n")), (".sops.yaml", "creation_rules: [")])
            .await;
    let both = format!("{}\n{}", one.private, other.private).replace('\n', "\r\n");
    for keys in [
        json!({"a.agekey": both}),
        json!({"a.agekey": one.private, "b.agekey": other.private, "c.asc": "x"}),
    ] {
        let objects = case.objects(Some(&keys)).await;
        for name in ["a", "b", "c"] {
            assert_eq!(objects[name]["stringData"]["password"], format!("hunter2-{name}"));
        }
        assert_eq!(objects["app"]["data"]["value"], "plain");
    }
    assert_has(
        case.refusal(Some(&one.entries())).await,
        &format!("recipients are {}", other.public),
    );
    case.assert_refused_without_the_key("all.sops.yaml").await;
}

#[tokio::test]
async fn a_generator_gets_what_sops_decrypts_in_every_format_and_under_any_name() {
    let key = Key::new().await;
    let binary = b"hunter2\xff\xfe\0\r\n".as_slice();
    for (name, format, plaintext) in [
        (".env.prod", "dotenv", b"# remark\nA=hunter2=$x\\ny\nB=\n".as_slice()),
        ("secret.enc", "ini", b"top = hunter2\n\n[db]\npassword = hunter2\n"),
        ("secret.enc", "yaml", b"z: hunter2\na: 1\n---\nb: \"yes\"\n"),
        ("secret.enc", "json", b"{\n\t\"z\": \"hunter2\",\n\t\"a\": 1.5\n}\n"),
        ("only-data.json", "json", b"{\n\t\"data\": \"hunter2\"\n}\n"),
        ("key.p12", "binary", binary),
    ] {
        let encrypted = key.encrypt(format, &[], plaintext).await;
        let kustomization = generator("secretGenerator", "files", &format!("file={name}"));
        for text in [encrypted.clone(), format!("\u{feff}{}", encrypted.replace('\n', "\r\n"))] {
            let case = Case::of(&[("kustomization.yaml", &kustomization), (name, &text)]).await;
            let found = decoded(&case.decrypted(&key).await["app"]["data"]["file"]);
            assert_eq!(found.escape_ascii().to_string(), plaintext.escape_ascii().to_string());
            case.assert_refused_without_the_key(name).await;
        }
    }
}

#[tokio::test]
async fn kustomize_changes_what_was_decrypted_and_the_mac_still_holds() {
    let key = Key::new().await;
    let kustomization = format!(
        "namePrefix: x-\nresources: [db.yaml]\npatches: [{{path: patch.yaml}}]\n{}",
        generator("secretGenerator", "envs", "app.env")
    );
    let files = [
        ("db.yaml", key.secret("db", "hunter2-old").await, secret("db", "plain")),
        ("patch.yaml", key.secret("db", "hunter2-new").await, secret("db", "plain")),
        ("app.env", key.encrypt("dotenv", &[], "PASSWORD=hunter2\n").await, "A=b".into()),
    ];
    let with_encrypted = async |is_encrypted: &dyn Fn(&str) -> bool| {
        let files = files.iter().map(|it| (it.0, if is_encrypted(it.0) { &*it.1 } else { &it.2 }));
        Case::of(&files.chain([("kustomization.yaml", &*kustomization)]).collect::<Vec<_>>()).await
    };
    let objects = with_encrypted(&|_| true).await.decrypted(&key).await;
    assert_eq!(objects["x-db"]["stringData"]["password"], "hunter2-new");
    assert_eq!(objects["x-app"]["data"], json!({"PASSWORD": "aHVudGVyMg=="}));
    for (name, ..) in &files {
        with_encrypted(&|it| it == *name).await.assert_refused_without_the_key(name).await;
    }
}

#[tokio::test]
async fn a_file_that_was_changed_after_its_encryption_is_refused() {
    let key = Key::new().await;
    let (good, other) = (key.secret("db", "hunter2").await, key.secret("db", "hunter2").await);
    let line =
        |text: &str, word| text.lines().find(|it| it.contains(word)).unwrap().to_owned() + "\n";
    let password = line(&good, "password:");
    for (changed, cause) in [
        (good.replace("name: db", "name: other"), "its MAC does not match"),
        (good.replace(&line(&good, " mac:"), ""), "its MAC does not match"),
        (good.replace(&password, &line(&other, "password:")), "a value fails authentication"),
        (good.replace(&password, "    password: hunter2\n"), "a value fails authentication"),
        (good.replace(&password, &format!("<<<<<<< ours\n{password}=======\n")), "is damaged"),
    ] {
        let refusal = Case::of(&[("db.yaml", &changed)]).await.refusal(Some(&key.entries())).await;
        assert_has(refusal, &format!("db.yaml is encrypted with SOPS, and {cause}"));
    }
    let stripped = Case::of(&[("db.yaml", good.split("sops:").next().unwrap())]).await;
    assert_has(stripped.refusal(None).await, "key password of Secret db in db.yaml");
    let compressed = Case::of_bytes(crate::support::gzip(good.as_bytes())).await;
    assert_has(compressed.refusal(None).await, "is encrypted with SOPS");
}

/// The Vault is a server of this test, so that a request to it would be seen.
#[tokio::test]
async fn sops_is_given_no_key_but_the_age_recipients() {
    let (key, vault) = (Key::new().await, Origin::start().await.unwrap());
    // sops refuses a whole file for this date, so a render succeeds only if the entry is removed.
    let entry = json!({"vault_address": vault.url(""), "engine_path": "sops", "key_name": "a", "enc": "a", "created_at": "no date"});
    let encrypted = key.secret("db", "hunter2").await;
    let with_vault = encrypted.replace("sops:\n", &format!("sops:\n    hc_vault: [{entry}]\n"));
    let fields = entry.as_object().unwrap().iter();
    let flat = fields
        .map(|(name, it)| format!("sops_hc_vault__list_0__map_{name}={}\n", it.as_str().unwrap()));
    let dotenv = key.encrypt("dotenv", &[], "A=hunter2\n").await + &flat.collect::<String>();
    let kustomization = generator("secretGenerator", "envs", "a.env") + "\nresources: [db.yaml]";
    let case = Case::of(&[
        ("kustomization.yaml", &kustomization),
        ("db.yaml", &with_vault),
        ("a.env", &dotenv),
    ])
    .await;
    let objects = case.decrypted(&key).await;
    assert_eq!(objects["db"]["stringData"]["password"], "hunter2");
    assert_eq!(decoded(&objects["app"]["data"]["A"]), b"hunter2");
    case.assert_refused_without_the_key("a.env").await;

    let only_vault =
        Case::of(&[("db.yaml", &with_vault.replace("    age:", "    unknown:"))]).await;
    assert_has(only_vault.refusal(Some(&key.entries())).await, "Freshet decrypts with age only");
    assert_eq!(vault.log("/v1/sops/decrypt/a").len(), 0);
}

#[tokio::test]
async fn a_file_with_key_groups_needs_enough_of_them() {
    let keys = [Key::new().await, Key::new().await, Key::new().await];
    let groups: Vec<_> = keys.iter().map(|key| json!({"age": [key.public]})).collect();
    let scratch = Scratch::new().unwrap();
    let rules = json!({"creation_rules": [{"shamir_threshold": 2, "key_groups": groups}]});
    let config = scratch.write("config.yaml", rules.to_string()).unwrap();
    for (name, text) in
        [("a.env", "A=hunter2\n"), ("a.yaml", "A: hunter2\n"), ("a.ini", "A = hunter2\n")]
    {
        let file = scratch.write(name, text).unwrap();
        let arguments = ["--config", config.to_str().unwrap(), "encrypt", file.to_str().unwrap()];
        let encrypted = run("sops", &arguments, "").await;
        let kustomization = generator("configMapGenerator", "files", name);
        let case = Case::of(&[("kustomization.yaml", &kustomization), (name, &encrypted)]).await;
        let two = json!({"a.agekey": keys[0].private, "b.agekey": keys[2].private});
        assert_eq!(case.objects(Some(&two)).await["app"]["data"][name], text);
        assert_has(case.refusal(Some(&keys[0].entries())).await, "no key in the Secret");
    }
}

#[tokio::test]
async fn what_is_meant_to_stay_encrypted_stays_and_other_custom_resources_are_decrypted() {
    let key = Key::new().await;
    let custom = |kind: &str, name: &str| json!({"apiVersion": "isindir.github.com/v1alpha3", "kind": kind, "metadata": {"name": name}, "data": {"a": "hunter2"}});
    let mut opted_out = custom("Widget", "opted-out");
    opted_out["metadata"]["annotations"] = json!({"freshet.dev/decrypt": "false"});
    let together = manifest(&[custom("SopsSecret", "kept"), custom("Widget", "widget"), opted_out]);
    let inner = key.secret("inner", "hunter2").await;
    let holder = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "holder"}, "data": {
        "a.yaml": base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &inner),
    }});
    let case = Case::of(&[
        ("custom.yaml", &key.encrypt("yaml", &[ONLY_DATA], together).await),
        ("embedded.yaml", &manifest(&[config_map("app", &inner), holder])),
    ])
    .await;
    let is_encrypted = |object: &Value| {
        object["sops"]["mac"].is_string()
            && object["data"]["a"].as_str().unwrap().starts_with("ENC[")
    };
    let (without, with) = (case.objects(None).await, case.decrypted(&key).await);
    for name in ["kept", "opted-out"] {
        assert!(is_encrypted(&without[name]) && with[name] == without[name], "{name}: {with}");
    }
    assert!(is_encrypted(&without["widget"]));
    assert_eq!(
        (&with["widget"]["data"]["a"], &with["widget"]["sops"]),
        (&json!("hunter2"), &Value::Null)
    );
    assert!([&without, &with].iter().all(|objects| objects["app"]["data"]["value"] == *inner));
    assert_eq!(decoded(&without["holder"]["data"]["a.yaml"]), inner.as_bytes());
    assert_has(
        String::from_utf8(decoded(&with["holder"]["data"]["a.yaml"])).unwrap(),
        "password: hunter2",
    );
}

#[tokio::test]
async fn a_chart_gets_its_values_and_the_files_that_it_reads_decrypted() {
    let (key, other) = (Key::new().await, Key::new().await);
    let values = key.encrypt("yaml", &[], "password: hunter2").await;
    let unread = other.encrypt("yaml", &[], "password: hunter2-staging").await;
    for (file, expression, expected) in [
        ("values.yaml", ".Values.password", "hunter2"),
        ("prod.yaml", r#"(.Files.Get "prod.yaml" | fromYaml).password"#, "hunter2"),
        ("prod.yaml", r#".Files.Get "prod.yaml" | b64enc"#, "cGFzc3dvcmQ6IGh1bnRlcjIK"),
    ] {
        let template = template("ConfigMap", expression);
        let case = Case::of(&[
            CHART,
            (file, &values),
            ("staging.yaml", &unread),
            ("templates/a.yaml", &template),
        ])
        .await;
        assert_eq!(case.decrypted(&key).await["app"]["data"]["value"], expected);
        case.assert_refused_without_the_key(file).await;
    }

    let case =
        Case::of(&[CHART, ("templates/db.yaml", &key.secret("db", "hunter2 {{ x }}").await)]).await;
    assert_eq!(case.decrypted(&key).await["db"]["stringData"]["password"], "hunter2 {{ x }}");
    case.assert_refused_without_the_key("app/templates/db.yaml").await;
}

#[tokio::test]
async fn the_encrypted_values_of_a_packaged_subchart_are_refused_unless_they_are_overridden() {
    let key = Key::new().await;
    let package = tgz(&[
        ("db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
        ("db/values.yaml", &key.encrypt("yaml", &[], "password: hunter2").await),
        ("db/templates/a.yaml", &template("ConfigMap", ".Values.password | quote")),
    ]);
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in [(CHART.0, CHART.1.as_bytes()), ("charts/db.tgz", &package)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, bytes).unwrap();
    }
    let mut case = Case::of_bytes(archive.into_inner().unwrap()).await;
    let refusal = case.refusal(Some(&key.entries())).await;
    assert_has(refusal, "charts/db.tgz/db/values.yaml is encrypted with SOPS");
    case.spec["helmRelease"] = json!({"values": {"db": {"password": "plain"}}});
    assert_eq!(case.objects(None).await["app"]["data"]["value"], "plain");
}

#[tokio::test]
async fn a_chart_in_a_kustomization_gets_its_values_and_files_decrypted() {
    let key = Key::new().await;
    let values = key.encrypt("yaml", &[], "password: hunter2").await;
    for (file, entry, expression) in [
        ("prod.yaml", ", valuesFile: prod.yaml", ".Values.password"),
        ("charts/app/prod.yaml", "", r#"(.Files.Get "prod.yaml" | fromYaml).password"#),
    ] {
        let case = Case::of(&[
            (
                "kustomization.yaml",
                &format!("helmCharts: [{{name: app, releaseName: app{entry}}}]"),
            ),
            ("charts/app/Chart.yaml", CHART.1),
            ("charts/app/values.yaml", "a: b"),
            ("charts/app/templates/a.yaml", &template("ConfigMap", expression)),
            (file, &values),
        ])
        .await;
        assert_eq!(case.decrypted(&key).await["app"]["data"]["value"], "hunter2");
        case.assert_refused_without_the_key(file).await;
    }
}

#[tokio::test]
async fn encrypted_values_from_a_config_map_are_decrypted_and_checked() {
    let key = Key::new().await;
    let values = key.encrypt("yaml", &[], "password: hunter2\nuser_unencrypted: me").await;
    let mut case =
        Case::of(&[CHART, ("templates/a.yaml", &template("Secret", ".Values.password"))]).await;
    case.spec["helmRelease"] =
        json!({"valuesFrom": [{"configMapRef": {"name": "prod", "key": "value"}}]});
    case.objects = vec![config_map("prod", &values)];
    assert_eq!(case.decrypted(&key).await["app"]["stringData"]["value"], "hunter2");
    case.assert_refused_without_the_key("key value of ConfigMap prod").await;
    case.objects = vec![config_map("prod", &values.replace(": me", ": you"))];
    assert_has(case.refusal(Some(&key.entries())).await, "its MAC does not match");

    let pasted = freshet_manifest::parse(values.as_bytes(), &freshet_manifest::Limits::default());
    case.spec["helmRelease"] = json!({"values": pasted.unwrap()});
    assert_has(case.refusal(Some(&key.entries())).await, "name the file in valuesFrom");
}

#[tokio::test]
async fn encrypted_values_files_of_the_chart_and_of_another_source_are_decrypted() {
    let (key, elsewhere) = (Key::new().await, Origin::start().await.unwrap());
    let own = key.encrypt("yaml", &[], "a: hunter2-a\n---\nb: hunter2-b").await;
    let other = key.encrypt("json", &[], r#"{"c": "hunter2-c"}"#).await;
    let single = key.encrypt("binary", &[], "hunter2-d").await;
    elsewhere.put("/values.tgz", tgz(&[("other.json", &other), ("single", &single)]));
    let text = template("Secret", "print .Values.a .Values.b .Values.c .Values.d")
        + "{{ if .Values.fail }}{{ fail (toJson .Values) }}{{ end }}";
    let mut case = Case::of(&[CHART, ("templates/a.yaml", &text), ("prod.yaml", &own)]).await;
    let source = json!({"http": {"url": elsewhere.url("/values.tgz")}});
    case.spec["helmRelease"] = json!({"valuesFiles": ["prod.yaml"], "valuesFrom": [
        {"source": source, "path": "other.json"},
        {"source": source, "path": "single", "targetPath": "d"},
    ]});
    let value = case.decrypted(&key).await["app"]["stringData"]["value"].take();
    assert_eq!(value, "hunter2-ahunter2-bhunter2-chunter2-d");
    case.assert_refused_without_the_key("./prod.yaml").await;
    case.spec["helmRelease"]["values"] = json!({"fail": true});
    assert_has(case.refusal(Some(&key.entries())).await, "helm failed");
}

#[tokio::test]
async fn variables_are_substituted_in_a_decrypted_manifest_and_in_no_other_decrypted_value() {
    let key = Key::new().await;
    let password = "hunter2$$a${B}${";
    let values = key.encrypt("yaml", &[], json!({"password": password}).to_string()).await;
    let dotenv = key.encrypt("dotenv", &[], format!("value={password}\n")).await;
    let template = template("ConfigMap", ".Values.password | quote") + "  own: ${B}$$";
    let kustomization = generator("configMapGenerator", "envs", "a.env");
    let chart = [CHART, ("values.yaml", &*values), ("templates/a.yaml", &template)];
    let generated = [("kustomization.yaml", &*kustomization), ("a.env", &dotenv)];
    let plain = [("db.yaml", &*key.secret("db", "hunter2@${B}").await)];
    for (files, pointer, expected) in [
        (&chart[..], "/app/data", json!({"value": password, "own": "b$"})),
        (&generated, "/app/data", json!({"value": password})),
        (&plain, "/db/stringData/password", json!("hunter2@b")),
    ] {
        let mut case = Case::of(files).await;
        case.spec["variables"] = json!({"values": {"B": "b"}});
        assert_eq!(case.decrypted(&key).await.pointer(pointer), Some(&expected));
    }
}

#[tokio::test]
async fn no_error_quotes_what_was_decrypted() {
    let key = Key::new().await;
    let yaml = async |text: &str| key.encrypt("yaml", &[], text).await;
    let values = yaml("password: hunter2andmore").await;
    let failing = |expression: &str| template("ConfigMap", &format!("fail ({expression})"));
    let resource = ("kustomization.yaml", "resources: [a.yaml]");
    let envs = generator("secretGenerator", "envs", "a.enc");
    let broken = key.encrypt("binary", &[], "a: *hunter2andmore").await;
    for (files, words) in [
        (
            &[CHART, ("values.yaml", &*values), ("templates/a.yaml", &failing(".Values.password"))]
                [..],
            "helm failed",
        ),
        (
            &[
                CHART,
                ("values.yaml", &values),
                ("templates/a.yaml", &failing(".Values.password | upper | trunc 9")),
            ],
            "helm failed",
        ),
        (
            &[CHART, ("values.yaml", &values), ("templates/a.yaml", "a: *{{ .Values.password }}")],
            "helm failed",
        ),
        (
            &[
                resource,
                (
                    "a.yaml",
                    &yaml("{apiVersion: v1, kind: Secret, data: {a: hunter2andmore}}").await,
                ),
            ],
            "kustomize failed",
        ),
        (&[resource, ("a.yaml", &broken)], "kustomize failed"),
        (
            &[
                ("kustomization.yaml", &envs),
                ("a.enc", &key.encrypt("binary", &[], b"A=hunter2\xff").await),
            ],
            "kustomize failed",
        ),
        (
            &[
                ("a.yaml", &yaml(&secret("hunter2", "a")).await),
                ("b.yaml", &yaml(&secret("hunter2", "b")).await),
            ],
            "is defined twice",
        ),
    ] {
        let refusal = Case::of(files).await.refusal(Some(&key.entries())).await;
        assert_has(&refusal, words);
        assert!(!refusal.contains("104 117 110"), "{refusal}");
    }
    let mut unset = Case::of(&[("db.yaml", &key.secret("db", "a${hunter2}").await)]).await;
    unset.spec["variables"] = json!({});
    assert_has(unset.refusal(Some(&key.entries())).await, "these variables are not set: ***");
    assert_has(
        Case::of_bytes(broken.into()).await.refusal(Some(&key.entries())).await,
        "invalid YAML",
    );
}

#[tokio::test]
async fn the_number_of_encrypted_files_is_limited() {
    let key = Key::new().await;
    let dotenv = key.encrypt("dotenv", &[], "A=hunter2\n").await;
    let with_files = async |count| {
        let names: Vec<_> = (0..count).map(|number| format!("{number}.env")).collect();
        let kustomization = generator("secretGenerator", "files", &names.join(","));
        let files = names.iter().map(|name| (&**name, &*dotenv));
        Case::of(&files.chain([("kustomization.yaml", &*kustomization)]).collect::<Vec<_>>()).await
    };
    let objects = with_files(40).await.decrypted(&key).await;
    let data = objects["app"]["data"].as_object().unwrap();
    assert_eq!(data.values().filter(|it| decoded(it) == b"A=hunter2\n").count(), 40);
    assert_has(
        with_files(501).await.refusal(Some(&key.entries())).await,
        "more than 500 encrypted files",
    );
}

#[tokio::test]
async fn a_dotenv_that_has_lost_its_metadata_is_refused_for_either_generator() {
    let key = Key::new().await;
    let dotenv = key.encrypt("dotenv", &[], "TOKEN=hunter2\n").await;
    for kind in ["secretGenerator", "configMapGenerator"] {
        let case = Case::of(&[
            ("kustomization.yaml", &generator(kind, "envs", "a.env")),
            ("a.env", dotenv.lines().next().unwrap()),
        ])
        .await;
        for keys in [None, Some(&key.entries())] {
            assert_has(case.refusal(keys).await, "without the metadata");
        }
    }
}
