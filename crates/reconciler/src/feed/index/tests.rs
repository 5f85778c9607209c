use freshet_service::replication::Edit;
use futures::{FutureExt, StreamExt};

use super::*;

#[test]
fn an_answer_wakes_only_the_members_for_which_it_changes_something() {
    let (mut index, id) = (SourceIndex::default(), "source".parse::<SourceId>().unwrap());
    let wakes: [Arc<Notify>; 2] = Default::default();
    let woken_by = |index: &mut SourceIndex, generation, outcome| {
        let (source_id, outcome) = (id.to_string(), Some(outcome));
        index.on_answer(v1::TrackResponse { source_id, generation, outcome });
        wakes.each_ref().map(|wake| wake.notified().now_or_never().is_some())
    };
    let at = |sequence| Outcome::Confirmed(v1::Position { epoch: String::new(), sequence });

    let first = index.join(&id, v1::Source::default(), wakes[0].clone());
    assert_eq!(woken_by(&mut index, first, at(1)), [true, false]);
    let second = index.join(&id, v1::Source::default(), wakes[1].clone());
    assert_eq!(woken_by(&mut index, second, at(1)), [false, true]);
    let refresh = index.refresh(&id, first);
    assert_eq!(woken_by(&mut index, refresh, at(1)), [true, false]);
    assert_eq!(woken_by(&mut index, refresh, at(2)), [true, true]);
    let failure = Outcome::Failure(v1::Failure::default());
    assert_eq!(woken_by(&mut index, refresh, failure), [true, true]);
    assert_eq!(woken_by(&mut index, refresh, at(2)), [true, true]);
}

#[test]
fn a_complete_table_has_every_source_that_was_joined() {
    let (mut index, id) = (SourceIndex::default(), "source".parse::<SourceId>().unwrap());
    let mut edits = Box::pin(index.wanted().edits());
    let mut sent = || std::iter::from_fn(|| edits.next().now_or_never()?).collect::<Vec<_>>();
    let member = index.join(&id, v1::Source::default(), Arc::default());
    index.set_complete(true);
    assert!(matches!(sent()[..], [Edit::Put(..), Edit::Complete(true)]));
    index.leave(&id, member);
    index.announce();
    assert_eq!(sent(), [Edit::Drop(id)]);
}

#[test]
fn a_renewed_token_reaches_the_fetcher_and_asks_for_no_fetch_but_a_new_role_does() {
    let source = |role: &str, expires_at| v1::Source {
        identity: Some(v1::WorkloadIdentity {
            role: role.into(),
            expires_at,
            ..Default::default()
        }),
        ..Default::default()
    };
    let (mut index, id) = (SourceIndex::default(), "a".parse().unwrap());
    let first = index.join(&id, source("a", 2), Arc::default());
    index.join(&id, source("a", 1), Arc::default());
    let sent = |index: &SourceIndex| {
        let source = index.sources[&id].merged().unwrap();
        (source.identity.unwrap().expires_at, source.generation, source.refresh)
    };
    assert_eq!(sent(&index), (2, 2, 0));
    index.renew(&id, first, &source("a", 3).identity.unwrap());
    assert_eq!(sent(&index), (3, 2, 0));
    index.update(&id, first, source("b", 4));
    assert_eq!(sent(&index), (4, 3, 3));
}
