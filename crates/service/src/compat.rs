//! Deprecated names, kept so that code written for version 0.1.0 still compiles.

#![allow(deprecated)]

use std::borrow::Cow;
use std::ffi::OsStr;
use std::net::SocketAddr;

use crate::address_guard::{AddressGuard, AddressRefused};
use crate::dial::{self, Dialer};
use crate::program::{Error as ProgramError, Program, RunError};
use crate::trace::{Span, TraceContext};
use crate::{DrainGuard, KeyedPermit, KeyedSemaphore, ReadinessGate, ServiceHost};

/// The earlier name of `ServiceHost`.
#[deprecated(note = "use `ServiceHost`")]
pub type Host = crate::ServiceHost;

/// The earlier name of `DrainGuard`.
#[deprecated(note = "use `DrainGuard`")]
pub type Busy = crate::DrainGuard;

/// The earlier name of `ReadinessGate`.
#[deprecated(note = "use `ReadinessGate`")]
pub type Gate = crate::ReadinessGate;

/// The earlier name of `ReadinessCounter`.
#[deprecated(note = "use `ReadinessCounter`")]
pub type Tally = crate::ReadinessCounter;

/// The earlier name of `KeyedSemaphore`.
#[deprecated(note = "use `KeyedSemaphore`")]
pub type Lanes = crate::KeyedSemaphore;

impl ServiceHost {
    /// The earlier name of `ServiceHost::drain_guard`.
    #[deprecated(note = "use `ServiceHost::drain_guard`")]
    pub fn busy(&self) -> Option<DrainGuard> {
        self.drain_guard()
    }

    /// The earlier name of `ServiceHost::readiness_gate`.
    #[deprecated(note = "use `ServiceHost::readiness_gate`")]
    pub fn gate(&self, name: &'static str) -> ReadinessGate {
        self.readiness_gate(name)
    }
}

impl KeyedSemaphore {
    /// The earlier name of `KeyedSemaphore::acquire`.
    #[deprecated(note = "use `KeyedSemaphore::acquire`")]
    pub async fn enter(&self, key: &str, per_key: usize) -> KeyedPermit {
        self.acquire(key, per_key).await
    }
}

impl Dialer {
    /// The earlier name of `Dialer::replace_token`.
    #[deprecated(note = "use `Dialer::replace_token`")]
    pub fn showing(self, token: &str) -> Result<Self, dial::Error> {
        self.replace_token(token)
    }
}

impl Span {
    /// The earlier name of `Span::with_parent`.
    #[deprecated(note = "use `Span::with_parent`")]
    pub fn entry(name: impl Into<Cow<'static, str>>, parent: &TraceContext) -> Self {
        Self::with_parent(name, parent)
    }

    /// The earlier name of `Span::child`.
    #[deprecated(note = "use `Span::child`")]
    pub fn step(name: impl Into<Cow<'static, str>>) -> Self {
        Self::child(name)
    }
}

impl TraceContext {
    /// The earlier name of `TraceContext::in_scope`.
    #[deprecated(note = "use `TraceContext::in_scope`")]
    pub async fn carry<T>(&self, work: impl Future<Output = T>) -> T {
        self.in_scope(work).await
    }
}

impl AddressGuard {
    /// The earlier name of `AddressGuard::filter_allowed`.
    #[deprecated(note = "use `AddressGuard::filter_allowed`")]
    pub fn sift(
        &self,
        addresses: impl Iterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, AddressRefused> {
        self.filter_allowed(addresses)
    }
}

impl AddressRefused {
    /// The earlier name of `AddressRefused::find_in`.
    #[deprecated(note = "use `AddressRefused::find_in`")]
    pub fn behind(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        Self::find_in(error)
    }
}

/// What a program that failed wrote to standard error.
#[deprecated(note = "use `Program::output` and `RunError`")]
pub struct Complaint(pub String);

impl Program {
    /// Like `output`, but a program that was killed looks like a program that failed by itself.
    #[deprecated(note = "use `Program::output`, which tells a signal from a failure")]
    pub async fn run(
        &self,
        args: &[impl AsRef<OsStr>],
        input: &[u8],
        max_output: usize,
    ) -> Result<Result<Vec<u8>, Complaint>, ProgramError> {
        match self.output(args, input, max_output).await {
            Ok(output) => Ok(Ok(output)),
            Err(RunError::Aborted(error)) => Err(error),
            Err(RunError::Failed(exit)) => Ok(Err(Complaint(exit.stderr))),
            Err(killed @ RunError::Killed { .. }) => Ok(Err(Complaint(killed.to_string()))),
        }
    }
}

impl ProgramError {
    /// The reason to report, as text.
    #[deprecated(note = "convert the error to a `RunError` or a `Fault`, and use its reason")]
    pub fn reason(&self) -> &'static str {
        self.category().as_str()
    }
}

/// The earlier name of `address_guard`.
#[deprecated(note = "use `address_guard`")]
pub mod guard {
    use std::error::Error;

    pub use crate::address_guard::{IpNet, loopback, parse_cidr};

    /// The earlier name of `address_guard::AddressGuard`.
    #[deprecated(note = "use `address_guard::AddressGuard`")]
    pub type Guard = crate::address_guard::AddressGuard;

    /// The earlier name of `address_guard::AddressRefused`.
    #[deprecated(note = "use `address_guard::AddressRefused`")]
    pub type Refused = crate::address_guard::AddressRefused;

    /// The earlier name of `innermost_cause`.
    #[deprecated(note = "use `innermost_cause`")]
    pub fn innermost<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
        crate::innermost_cause(error)
    }
}

/// The earlier name of `replication`.
#[deprecated(note = "use `replication`")]
pub mod mirror {
    use std::collections::VecDeque;

    use futures::Stream;
    use tokio::sync::watch;

    pub use crate::replication::{Edit, Table};

    /// The edits that turn an empty table into `table`, followed by each later change. The stream ends
    /// when the sender of `table` is dropped.
    pub fn edits<K, V>(mut table: watch::Receiver<Table<K, V>>) -> impl Stream<Item = Edit<K, V>>
    where
        K: Ord + Clone,
        V: Clone + PartialEq,
    {
        table.mark_changed();
        let state = (table, Table::default(), VecDeque::new());
        futures::stream::unfold(state, |(mut table, mut sent, mut pending)| async move {
            loop {
                if let Some(edit) = pending.pop_front() {
                    sent.apply(Edit::clone(&edit));
                    return Some((edit, (table, sent, pending)));
                }
                table.changed().await.ok()?;
                pending = edits_between(&sent, &table.borrow_and_update());
            }
        })
    }

    fn edits_between<K: Ord + Clone, V: Clone + PartialEq>(
        sent: &Table<K, V>,
        now: &Table<K, V>,
    ) -> VecDeque<Edit<K, V>> {
        let put = now.rows.iter().filter(|(key, value)| sent.rows.get(key) != Some(value));
        let dropped = sent.rows.keys().filter(|key| !now.rows.contains_key(key));
        (sent.complete && !now.complete)
            .then_some(Edit::Complete(false))
            .into_iter()
            .chain(put.map(|(key, value)| Edit::Put(key.clone(), value.clone())))
            .chain(dropped.cloned().map(Edit::Drop))
            .chain((!sent.complete && now.complete).then_some(Edit::Complete(true)))
            .collect()
    }
}

/// Helpers for PEM files.
#[deprecated(note = "read PEM with `rustls::pki_types::pem`")]
pub mod tls {
    /// Joins PEM files, after checking that each holds a certificate.
    pub fn bundle(contents: &[Vec<u8>]) -> Result<Vec<u8>, String> {
        contents.iter().try_for_each(|pem| crate::tls_config::certificates(pem).map(drop))?;
        Ok(contents.join(&b'\n'))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::dial::Dialer;
    use crate::guard::{Guard, IpNet, Refused, innermost, loopback, parse_cidr};
    use crate::mirror::{Edit, Table, edits};
    use crate::program::{Complaint, Error, Program};
    use crate::trace::{Span, TraceContext};
    use crate::{Busy, Gate, Host, Lanes, Tally, tls};

    #[tokio::test]
    async fn run_still_returns_standard_error_as_a_complaint() {
        let program = Program::find("bash", Duration::from_mins(1)).unwrap();
        let outcome = program.run(&["-c", "echo no >&2; exit 1"], b"", 10).await;
        assert!(matches!(outcome, Ok(Err(Complaint(text))) if text == "no\n"));
        assert_eq!(Error::Missing("helm").reason(), "ProgramMissing");
    }

    #[tokio::test]
    async fn the_old_names_still_work() {
        drop(Lanes::new(1).enter("key", 1).await);
        let allowed: IpNet = parse_cidr("10.0.0.0/8").unwrap();
        let address = "10.0.0.1:443".parse().unwrap();
        let guard = Guard::new([allowed].into(), false);
        assert_eq!(guard.sift([address].into_iter()).unwrap(), [address]);
        assert!(tls::bundle(&[b"not a certificate".into()]).is_err());
        assert_eq!(TraceContext::current().carry(async { 1 }).await, 1);
        drop((Span::step("step"), Span::entry("entry", &TraceContext::current())));
        let mut table = Table::default();
        table.apply(Edit::Put("key", 1));
        assert_eq!(table.rows["key"], 1);

        let _ = edits::<u8, u8>;
        let _: fn(&Host) -> Option<Busy> = Host::busy;
        let _: fn(&Host, &'static str) -> Gate = Host::gate;
        let _ = (Tally::new, Dialer::showing, Refused::behind, innermost, loopback);
    }
}
