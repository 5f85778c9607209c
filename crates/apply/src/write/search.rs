//! Finds, by dry runs, the way past a refused update.

use freshet_reason::Reason;
use itertools::Itertools;
use serde_json::Value;

use super::candidates::Candidates;
use super::correction::Correction;
use super::merge::merged;
use super::normalize::omit_refused_blanks;
use super::probe::Probe;
use crate::{ApiError, Failure, pointer};

/// The most corrections in a set that passes. Each costs a dry run, to see whether it is needed.
const MAX_CORRECTIONS: usize = 128;

pub enum Remedy {
    /// The apply passes with these corrections, and gives this object.
    Correct(Vec<Correction>, Value),
    /// The object must be deleted and created again, and may be.
    Replace,
}

/// An update that the server has refused.
pub struct Refused<'a> {
    /// The object, with the fields that the write takes over as ours.
    pub live: &'a Value,
    /// The server does not have those `managedFields` yet.
    pub is_assumed: bool,
    pub body: &'a Value,
    /// The corrections that the update already had.
    pub foreseen: &'a [Correction],
    pub error: &'a ApiError,
}

impl Probe<'_> {
    /// The object as a write of `body` would leave it. It has no UID if it would be replaced.
    pub async fn preview(&self, live: &Value, body: &Value) -> Result<Value, Failure> {
        let mut body = body.clone();
        let foreseen = self.foresee(live, &body).await?;
        let error = loop {
            match self.outcome(live, &body, &foreseen).await {
                Ok(after) => return Ok(self.without_additions(after, &body, &foreseen)),
                Err(error) if omit_refused_blanks(self.id, &mut body, &error) => {}
                Err(error) if error.is_refusal() => break error,
                Err(error) => return Err(error.into()),
            }
        };
        // A write would hand the count over, and then clear it if the kind allows none here.
        if foreseen.iter().any(|it| matches!(it, Correction::HandOver(_)))
            && let Ok(after) = self.outcome(live, &body, &[]).await
        {
            return Ok(after);
        }
        let owned = self.taken_over(live, &body, &foreseen);
        let is_assumed = owned != *live;
        let refused =
            Refused { live: &owned, is_assumed, body: &body, foreseen: &foreseen, error: &error };
        match self.remedy(&refused).await? {
            Remedy::Correct(_, after) => Ok(after),
            Remedy::Replace => {
                let mut after = merged(&owned, &body);
                pointer::carry_over(&mut after, &Value::Null, "/metadata/uid");
                Ok(after)
            }
        }
    }

    /// A write removes added fields by first taking ownership of them, which a dry run cannot.
    fn without_additions(&self, mut after: Value, body: &Value, foreseen: &[Correction]) -> Value {
        for pointer in self.additions(&after, body, foreseen) {
            pointer::carry_over(&mut after, &Value::Null, &pointer);
        }
        after
    }

    pub(super) async fn remedy(&self, refused: &Refused<'_>) -> Result<Remedy, Failure> {
        let Refused { live, body, error, .. } = *refused;
        let candidates = Candidates::new(self.id, live, body, error);
        // With the ownership that the server has, the empty set is the update that was refused.
        let mut tried = if refused.is_assumed { Vec::new() } else { vec![Vec::new()] };
        if let Some(remedy) = self.first_to_pass(refused, candidates.evident(), &mut tried).await? {
            return Ok(remedy);
        }
        let creation = refusal_of(self.create(live, body).await)?;
        if creation.as_ref().is_some_and(|creation| is_same_fault(error, creation)) {
            return Err(creation.unwrap_or_else(|| error.clone()).into());
        }
        // A missing right or a freeze refuses an update whatever it changes.
        let freeze = refusal_of(self.touch().await)?;
        if freeze.as_ref().is_some_and(|it| it.to_string() == error.to_string()) {
            return Err(error.clone().into());
        }
        let sets = match self.fresh(live, body).await {
            Ok(fresh) => candidates.compared_with(&fresh),
            // Only an apply has this fault, and an apply would create the object too.
            Err(fresh) if is_same_fault(error, &fresh) => return Err(error.clone().into()),
            Err(fresh) if fresh.is_refusal() || fresh.code() == Some(409) => {
                vec![candidates.nearby()]
            }
            Err(fresh) => return Err(fresh.into()),
        };
        if let Some(remedy) = self.first_to_pass(refused, sets, &mut tried).await? {
            return Ok(remedy);
        }
        let forbidden =
            self.first_to_pass(refused, vec![candidates.forbidden()], &mut tried).await?;
        if let Some(Remedy::Correct(corrections, after)) = forbidden {
            let managers = candidates.managers_hit_by(&corrections).iter().join(", ");
            // The CA that was injected into a conversion webhook goes with that webhook.
            let is_injected = self.id.is_crd()
                && error.causes().next().is_some()
                && error.causes().all(|(field, _)| field.starts_with("spec.conversion"));
            if managers.is_empty() || is_injected {
                return Ok(Remedy::Correct(corrections, after));
            }
            let why = format!("{error}; Freshet does not remove a field that {managers} has set");
            return Err(Failure::with_reason(Reason::Invalid, why));
        }
        self.check_may_replace(refused, creation.as_ref()).await?;
        if let Some(freeze) = freeze {
            return Err(freeze.into());
        }
        // Nothing is deleted for a refusal that has ended meanwhile.
        let again = self.passes(refused, &[]).await?;
        Ok(again.map_or(Remedy::Replace, |after| Remedy::Correct(Vec::new(), after)))
    }

    /// Tries each set that is not in `tried`. Of the first that passes, keeps only the corrections
    /// that the server insists on.
    async fn first_to_pass(
        &self,
        refused: &Refused<'_>,
        sets: Vec<Vec<Correction>>,
        tried: &mut Vec<Vec<Correction>>,
    ) -> Result<Option<Remedy>, ApiError> {
        for mut set in sets {
            if tried.contains(&set) {
                continue;
            }
            let Some(mut after) = self.passes(refused, &set).await? else {
                tried.push(set);
                continue;
            };
            if set.len() > MAX_CORRECTIONS {
                return Err(refused.error.clone());
            }
            for at in (0..set.len()).rev() {
                let mut fewer = set.clone();
                fewer.remove(at);
                if let Some(result) = self.passes(refused, &fewer).await? {
                    (set, after) = (fewer, result);
                }
            }
            return Ok(Some(Remedy::Correct(set, after)));
        }
        Ok(None)
    }

    async fn passes(
        &self,
        refused: &Refused<'_>,
        set: &[Correction],
    ) -> Result<Option<Value>, ApiError> {
        let corrections = [refused.foreseen, set].concat();
        match self.trial(refused.live, refused.body, &corrections, refused.is_assumed).await {
            Err(error) if error.is_refusal() => Ok(None),
            result => result.map(Some),
        }
    }
}

/// Tells a refusal from a failure to get an answer.
fn refusal_of(result: Result<(), ApiError>) -> Result<Option<ApiError>, ApiError> {
    match result {
        Err(error) if error.is_refusal() => Ok(Some(error)),
        result => result.map(|()| None),
    }
}

fn is_same_fault(one: &ApiError, other: &ApiError) -> bool {
    one.to_string() == other.to_string() || one.causes().any(|it| other.causes().contains(&it))
}
