//! Commits and tags that the real Git has signed, with SSH and PGP keys.

use std::process::Command;

use freshet_testbed::{Repository, Scratch, tools};
use serde_json::{Value, json};

use crate::git::served;
use crate::support::{World, app, assert_has, refusal, rendered};

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// A key pair, and the settings with which Git signs by it.
struct Signer {
    home: Scratch,
    settings: String,
    public: String,
}

async fn output(home: &Scratch, program: &str, args: &[&str]) -> String {
    let mut command = Command::new(tools::path(program).unwrap());
    command.args(args).current_dir(home.path()).env("GNUPGHOME", home.path());
    freshet_testbed::run(command, "").await.unwrap().success().unwrap()
}

impl Signer {
    async fn ssh(kind: &str) -> Self {
        let home = Scratch::new().unwrap();
        output(&home, "ssh-keygen", &["-q", "-t", kind, "-N", "", "-f", "key"]).await;
        let key = home.path().join("key");
        let public = std::fs::read_to_string(key.with_extension("pub")).unwrap();
        Self {
            settings: format!("-c gpg.format=ssh -c user.signingKey={}", key.display()),
            home,
            public,
        }
    }

    /// A key that signs with a subkey. `flags` are for every run of gpg.
    async fn pgp(flags: &str, lifetime: &str) -> Self {
        let home = Scratch::new().unwrap();
        // The agent ends when its folder is deleted.
        let script = format!(
            "#!/bin/sh\nexec gpg --homedir {} --batch --passphrase '' {flags} \"$@\"\n",
            home.path().display()
        );
        home.write("gpg.sh", script).unwrap();
        output(
            &home,
            "sh",
            &["gpg.sh", "--quick-generate-key", "test@example.com", "ed25519", "cert", lifetime],
        )
        .await;
        let listed = output(&home, "sh", &["gpg.sh", "--list-keys", "--with-colons"]).await;
        let id =
            listed.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().trim_matches(':');
        output(&home, "sh", &["gpg.sh", "--quick-add-key", id, "ed25519", "sign", lifetime]).await;
        output(&home, "sh", &["-c", "install -m 700 gpg.sh gpg"]).await;
        let public = output(&home, "sh", &["gpg.sh", "--export", "--armor"]).await;
        Self {
            settings: format!(
                "-c gpg.program={}/gpg -c user.signingKey={id}",
                home.path().display()
            ),
            home,
            public,
        }
    }

    async fn git(&self, repository: &Repository, words: &str) {
        repository.git(&format!("{} {words}", self.settings)).await.unwrap();
    }

    async fn commit(&self, repository: &Repository, value: &str) {
        repository.commit(&[("app.yaml", &app(value))]).await.unwrap();
        self.git(repository, "commit --amend --no-edit --allow-empty --gpg-sign").await;
    }
}

/// The Secret `login` has the server's CA, and gets the public keys too.
fn verified(origin: &freshet_testbed::Origin, mut git: Value, signed: Option<&str>) -> Value {
    git["url"] = origin.url("/app.git").into();
    let mut verify = json!({"publicKeySecretRef": {"name": "login"}});
    if let Some(signed) = signed {
        verify["signed"] = signed.into();
    }
    json!({"source": {"git": git, "secretRef": {"name": "login"}, "verify": verify, "interval": "1s"}})
}

fn with_key(login: &Value, name: &str, key: &str) -> Value {
    let mut keys = login.clone();
    keys[name] = key.into();
    keys
}

#[tokio::test]
async fn a_branch_is_applied_only_at_commits_that_a_trusted_key_has_signed() {
    let (world, (repository, origin, login)) = (World::new().await, served().await);
    let (ssh, pgp) = (Signer::ssh("ed25519").await, Signer::pgp("", "never").await);
    let keys = with_key(&with_key(&login, "a.pub", &ssh.public), "b.asc", &pgp.public);
    world.secret("login", &keys).await;
    ssh.commit(&repository, "by ssh").await;
    world.declare("app", &verified(&origin, json!({"ref": "main"}), None)).await;
    world.delivers("app", "by ssh").await;

    let audit = world.audit.from_now();
    repository.commit(&[("app.yaml", &app("unsigned"))]).await.unwrap();
    assert_has(world.condition("app", "Fetched", "InvalidSignature").await, "is not signed");
    for stranger in [Signer::ssh("ed25519").await, Signer::pgp("", "never").await] {
        stranger.commit(&repository, "by a stranger").await;
        assert_has(world.invalidate("app").await.error, "no valid signature by any key");
    }
    for signer in [&ssh, &pgp] {
        // The signed commit's text, with another tree.
        let forged = repository.git("rev-parse HEAD^{tree}").await.unwrap();
        let settings = format!("{} commit-tree -S -m signed {EMPTY_TREE}", signer.settings);
        let text = repository
            .git(&format!("cat-file commit {}", repository.git(&settings).await.unwrap()))
            .await
            .unwrap();
        let file = signer.home.write("forged", text.replace(EMPTY_TREE, &forged) + "\n").unwrap();
        let id =
            repository.git(&format!("hash-object -w -t commit {}", file.display())).await.unwrap();
        repository.git(&format!("update-ref refs/heads/main {id}")).await.unwrap();
        assert_has(world.invalidate("app").await.error, "no valid signature by any key");
    }
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    pgp.commit(&repository, "by pgp").await;
    world.invalidate("app").await;
    world.delivers("app", "by pgp").await;
}

#[tokio::test]
async fn signed_says_whether_the_tag_or_the_commit_counts() {
    for signer in [Signer::ssh("ecdsa").await, Signer::pgp("", "never").await] {
        let (repository, origin, login) = served().await;
        let keys = with_key(&login, "key.pub", &signer.public);
        repository.commit(&[("app.yaml", &app("one"))]).await.unwrap();
        signer.git(&repository, "tag --sign --message=release v1.0.0").await;
        signer.commit(&repository, "one").await;
        signer.git(&repository, "tag --annotate --message=release v2.0.0").await;
        signer.git(&repository, "tag --sign --message=release v3.0.0").await;
        signer.git(&repository, "tag v4.0.0").await;
        // An old signed tag under a new name.
        signer.git(&repository, "update-ref refs/tags/v5.0.0 refs/tags/v1.0.0").await;
        for (range, accepted) in [
            ("1.x", [true, false, true, false]),
            ("2.x", [true, true, false, false]),
            ("3.x", [true; 4]),
            ("4.x", [true, true, false, false]),
            ("5.x", [false; 4]),
        ] {
            for (signed, is_accepted) in
                [None, Some("Commit"), Some("Tag"), Some("TagAndCommit")].into_iter().zip(accepted)
            {
                let spec = verified(&origin, json!({"semver": range}), signed);
                if is_accepted {
                    assert_eq!(rendered(&spec, &keys).await, ["app=one"], "{range} {signed:?}");
                } else {
                    assert_has(refusal(&spec, &keys, &[]).await, "signed");
                }
            }
        }
    }
}

#[tokio::test]
async fn keys_are_read_as_people_save_them_and_one_that_has_lapsed_is_refused() {
    let (repository, origin, login) = served().await;
    let spec = verified(&origin, json!({}), None);
    let (ssh, pgp) = (Signer::ssh("rsa").await, Signer::pgp("", "never").await);
    let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let signers = format!("# the team\n\nme@example.com namespaces=\"git\" {}", ssh.public);
    ssh.commit(&repository, "one").await;
    for (name, key) in [
        ("a.sshpub", from_windows(&ssh.public)),
        ("allowed_signers", from_windows(&signers)),
        ("both.asc", pgp.public.replace('\n', "\n  ") + &ssh.public),
    ] {
        assert_eq!(rendered(&spec, &with_key(&login, name, &key)).await, ["app=one"], "{name}");
    }
    let private = std::fs::read_to_string(ssh.home.path().join("key")).unwrap();
    for (name, key, cause) in [
        ("allowed_signers", &*format!("me valid-before=\"20200101\" {}", ssh.public), "expired"),
        ("a.pub", &private, "has a private key"),
        ("a.pub", "hunter2", "a.pub in the Secret of publicKeySecretRef is neither"),
        ("a.asc", "-----BEGIN PGP PUBLIC KEY BLOCK-----\nhunter2", "gpg cannot import"),
        ("a.txt", &ssh.public, "no key that ends in .pub or"),
    ] {
        assert_has(refusal(&spec, &with_key(&login, name, key), &[]).await, cause);
    }

    pgp.commit(&repository, "two").await;
    assert_eq!(
        rendered(&spec, &with_key(&login, "a.asc", &from_windows(&pgp.public))).await,
        ["app=two"]
    );
    let expired = Signer::pgp("--faked-system-time 20200101T000000!", "1d").await;
    let joined = format!("{}{}", expired.public.trim(), pgp.public);
    assert_eq!(rendered(&spec, &with_key(&login, "a.asc", &joined)).await, ["app=two"]);
    let revocation =
        output(&pgp.home, "sh", &["-c", "sed 's/^:-/-/' openpgp-revocs.d/*.rev"]).await;
    let keys = with_key(&with_key(&login, "a.asc", &revocation), "b.asc", &pgp.public);
    assert_has(refusal(&spec, &keys, &[]).await, "is revoked");
    expired.commit(&repository, "three").await;
    assert_has(
        refusal(&spec, &with_key(&login, "a.asc", &expired.public), &[]).await,
        "has expired",
    );
}
