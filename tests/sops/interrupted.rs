//! A signal during `freshet render` or `freshet diff`.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use freshet_testbed::Scratch;
use serde_json::json;
use tokio::process::Command;

use super::{CHART, Key, with_decryption};
use crate::checkouts::{component, folder, in_fleet};
use crate::support::{BINARY, manifest, with_programs};

/// Whether a process has its working folder below `folder`.
fn is_in_use(folder: &Path) -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|it| it.path().join("cwd").read_link().ok())
        .any(|it| it.starts_with(folder))
}

async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.unwrap();
}

#[tokio::test]
async fn a_signal_leaves_no_decrypted_file_and_no_program() {
    let key = Key::new().await;
    let keys = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sops-age"}, "stringData": key.entries()});
    let slow = "{{ $all := until 50000 }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}";
    let source = folder(&[
        ("clusters/app.yaml", &component("app", &with_decryption(in_fleet("app")))),
        ("clusters/keys.yaml", &manifest(&[keys])),
        ("app/Chart.yaml", CHART.1),
        ("app/values.yaml", &key.encrypt("yaml", &[], "password: hunter2").await),
        ("app/templates/slow.yaml", slow),
    ]);
    let base = Scratch::new().unwrap();
    let diff = ["diff", "--base", base.path().to_str().unwrap()];
    for (arguments, signal, code) in [(&["render"][..], "INT", 130), (&diff[..], "TERM", 143)] {
        let temporary = Scratch::new().unwrap();
        let mut command = Command::new(BINARY);
        command
            .args(arguments)
            .args(["-f", "clusters", "--source", "."])
            .current_dir(source.path());
        command.envs([with_programs()]).env("TMPDIR", temporary.path());
        let mut child = command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let folders = || std::fs::read_dir(temporary.path()).unwrap().flatten().map(|it| it.path());
        until(|| folders().any(|it| it.join("source/app/values.yaml").exists() && is_in_use(&it)))
            .await;

        let kill = format!("kill -s {signal} {}", child.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
        assert_eq!(child.wait().await.unwrap().code(), Some(code));
        assert_eq!(folders().count(), 0);
        until(|| !is_in_use(temporary.path())).await;
    }
}
