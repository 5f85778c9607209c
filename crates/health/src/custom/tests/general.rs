use serde_json::json;

use super::WIDGET;
use crate::custom::words::split;
use crate::testing::Is::{Failed, Healthy, Waiting};
use crate::testing::{check, conditions, with};

#[test]
fn names_are_split_into_words() {
    let words: Vec<_> = split("TLSCertNotReady, HEALTH_OK app-ready é2").collect();
    assert_eq!(words, ["TLS", "Cert", "Not", "Ready", "HEALTH", "OK", "app", "ready"]);
}

#[test]
fn the_words_of_a_condition_give_its_polarity() {
    let rows = [
        (Waiting, "Ready=False:ReconcileError"),
        (Failed, "Ready=False:InvalidSpec"),
        (Waiting, "Available=Unknown"),
        (Waiting, "example.com/pods-healthy=False"),
        (Waiting, "NotReady=True"),
        (Healthy, "NotReady=False Degraded=False"),
        (Waiting, "Degraded=True"),
        (Waiting, "FetchFailed=True"),
        (Failed, "Failed=True"),
        (Failed, "InvalidSpec=True"),
        (Healthy, "NoErrors=True FailureDomainsReady=True"),
        (Waiting, "NoErrors=False"),
        (Waiting, "Upgrading=True"),
        (Waiting, "Available=True Progressing=True:ReplicaSetUpdated"),
        (Healthy, "Available=True Progressing=True:NewReplicaSetAvailable"),
        (Failed, "Available=True Progressing=False:ProgressDeadlineExceeded"),
        (Healthy, "BackupConfigured=False:BackupsDisabled"),
        (Healthy, "Ready=False:Suspended"),
        (Waiting, "Ready=False:DatabaseStopped"),
        (Healthy, "Drifted=False:NoErrors Upgradeable=False"),
        (Waiting, "Published=False:PublishError"),
        (Healthy, "Paused=True Available=False"),
        // The last entry of a type counts.
        (Healthy, "Ready=False Ready=True"),
        (Waiting, "Ready=True Ready=False"),
    ];
    check(WIDGET, &json!({}), &rows.map(|(is, text)| (is, conditions(text))));
}

#[test]
fn ready_outranks_the_details() {
    let rows = [
        (
            Healthy,
            conditions("Ready=True CronJobAvailable=False Progressing=True LastBackupFailed=True"),
        ),
        (Healthy, conditions("Running=False Succeeded=True")),
        (Waiting, conditions("Ready=True Synced=False")),
        (Waiting, conditions("Ready=True Degraded=True")),
        (Waiting, with(json!({"phase": "Upgrading"}), "Ready=True")),
        (Healthy, with(json!({"phase": "Pending"}), "Ready=True@2")),
        (Healthy, with(json!({"error": "old", "replicas": 2, "readyReplicas": 1}), "Ready=True")),
    ];
    check(WIDGET, &json!({}), &rows);
}

#[test]
fn a_phase_is_read_by_its_words() {
    for field in ["phase", "state", "status"] {
        let rows = [
            (Healthy, "Running"),
            (Healthy, "ProvisioningSucceeded"),
            (Healthy, "Suspended"),
            (Healthy, "Purple"),
            (Healthy, "NoErrors"),
            (Waiting, "PROVISIONING"),
            (Waiting, "ClusterRollingUpgrading"),
            (Waiting, "WaitingForReady"),
            (Waiting, "NOT_READY"),
            (Waiting, "Degraded"),
            (Waiting, "FailedRetrying"),
            (Waiting, "red"),
            (Waiting, "Finalizing"),
            (Healthy, "Streaming"),
            (Waiting, "ERROR, the store does not have a secret of that name"),
            (Healthy, "All is well, and the last error was long ago"),
            (Failed, "Error"),
            (Failed, "CreateFailed"),
        ];
        check(WIDGET, &json!({}), &rows.map(|(is, phase)| (is, json!({field: phase}))));
    }
}

#[test]
fn flags_counters_and_errors_count_where_there_is_no_summary() {
    let rows = [
        (Waiting, json!({"ready": false})),
        (Healthy, json!({"ready": true})),
        (Waiting, json!({"phase": "Running", "readyReplicas": 2})),
        (Healthy, json!({"readyReplicas": 3})),
        (Healthy, json!({"replicas": 3})),
        (Waiting, json!({"numberReady": 0, "desiredNumberScheduled": 1})),
        (Waiting, json!({"active": 1, "succeeded": 0})),
        (Waiting, json!({"scale": {"statusReplicas": "1/3"}})),
        (Healthy, json!({"scale": {"statusReplicas": "3/3"}})),
        (Waiting, json!({"errorMessage": "no"})),
        (Healthy, json!({"errorMessage": "", "errors": 0, "error": false})),
        (Waiting, json!({"updateStatus": "expanding"})),
        (Healthy, json!({"lastBackupStatus": "Failed"})),
    ];
    check(WIDGET, &json!({"replicas": 3}), &rows);
}

#[test]
fn the_parts_of_a_status_are_read_too() {
    let rows = [
        (Waiting, json!({"inner": conditions("Ready=False")})),
        (Waiting, json!({"result": {"state": "failed"}})),
        (
            Waiting,
            json!({"ancestors": [conditions("Accepted=True"), conditions("Accepted=False")]}),
        ),
        (Waiting, json!({"ancestors": [conditions("Accepted=True@1")]})),
        (
            Healthy,
            json!({"ancestors": [conditions("Accepted=False@1"), conditions("Accepted=True@2")]}),
        ),
        (Waiting, json!({"zones": {"a": {"state": "Accepted"}, "b": {"state": "Rejected"}}})),
        (Waiting, json!({"sets": [{"replicas": 2, "readyReplicas": 1}]})),
        (Healthy, with(json!({"zones": {"b": {"state": "Rejected"}}}), "Available=True")),
        (Healthy, json!({"history": [conditions("Failed=True")]})),
        (Healthy, with(json!({"members": [conditions("Ready=False")]}), "Ready=True")),
    ];
    check(WIDGET, &json!({}), &rows);
}
