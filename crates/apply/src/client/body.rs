//! Reads the body of a response, within the limits on its size and within the cluster's budget.

use bytes::Bytes;
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use super::{ApiError, Client, CutOff, decode, transport};

impl Client {
    /// Reads a whole response.
    pub(super) async fn read(&self, mut body: Body) -> Result<Bytes, ApiError> {
        let (mut all, mut charge) = (Vec::new(), self.account.charge(|| 0));
        while let Some(bytes) = self.next_bytes(&mut body).await? {
            if all.len() + bytes.len() > self.pool.limits.bytes {
                return Err(ApiError::TooLarge);
            }
            all.extend_from_slice(&bytes);
            charge.resize(|| all.capacity());
        }
        self.pool.limits.check(&all).map(|()| all.into())
    }

    /// Reads the events of a watch, one on each line.
    pub(super) async fn read_events(
        &self,
        mut body: Body,
        mut on_event: impl FnMut(Value) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let limits = &self.pool.limits;
        // The watch cannot get past such an event, so nothing can be said about the cluster.
        let cut_off = |error| {
            self.account.cut_off(CutOff::EventTooLarge);
            error
        };
        let (mut line, mut charge) = (Vec::new(), self.account.charge(|| 0));
        while let Some(bytes) = self.next_bytes(&mut body).await? {
            for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                if line.len() + piece.len() > limits.bytes {
                    return Err(cut_off(ApiError::TooLarge));
                }
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") {
                    limits.check(&line).map_err(cut_off)?;
                    let event: Value = decode(&std::mem::take(&mut line))?;
                    limits.check_metadata(&event["object"]).map_err(cut_off)?;
                    on_event(event)?;
                    self.account.check()?;
                }
            }
            charge.resize(|| line.capacity());
        }
        Ok(())
    }

    async fn next_bytes(&self, body: &mut Body) -> Result<Option<Bytes>, ApiError> {
        self.account.check()?;
        let Some(frame) = body.frame().await else { return Ok(None) };
        let bytes = frame.map_err(|error| transport(&error))?.into_data().unwrap_or_default();
        self.account.pace(bytes.len()).await;
        Ok(Some(bytes))
    }
}
