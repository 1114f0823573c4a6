//! The body of a stream's entry.

use serde::{Deserialize, Serialize};

use crate::sequence::{FORMAT_VERSION, SavedSequence};

/// The largest message that is sent or received.
pub(super) const MAX_BYTES: usize = 4 << 20;
/// An empty step takes three bytes in a message, and far more in memory.
const MAX_STEPS: usize = 1 << 16;

/// A sequence, with the failure or value that its sender claims. Only `status` uses the claims.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StreamMessage {
    /// In the stream of results, the sequence names its test.
    pub sequence: SavedSequence,
    /// Why the test fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The value that the test reaches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

impl StreamMessage {
    /// `None` for anything but a message within the limits.
    pub fn parse(body: &[u8]) -> Option<Self> {
        let message = (body.len() <= MAX_BYTES).then(|| serde_json::from_slice::<Self>(body))?;
        message.ok().filter(Self::is_acceptable)
    }

    /// The body to post, or `None` if the message is over the limits.
    pub fn encode(&self) -> Option<Vec<u8>> {
        serde_json::to_vec(self).ok().filter(|body| body.len() <= MAX_BYTES && self.is_acceptable())
    }

    fn is_acceptable(&self) -> bool {
        self.sequence.version <= FORMAT_VERSION && self.sequence.functions().len() <= MAX_STEPS
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAMPLE: &str = r#"{"sequence":{"version":1,"test":"A.f()","deployed":[],"steps":[
        {"timeDelay":3},{"call":{"contract":"A","function":"f()","calldata":"0x26121ff0","value":"7",
        "target":"0x0000000000000000000000000000000000000001",
        "sender":"0x0000000000000000000000000000000000010000"}}]},"reason":"r","value":"-1"}"#;

    #[test]
    fn limits_are_exact() {
        let padded = |size: usize| SAMPLE.to_owned() + &" ".repeat(size - SAMPLE.len());
        assert!(StreamMessage::parse(padded(MAX_BYTES).as_bytes()).is_some());
        assert!(StreamMessage::parse(padded(MAX_BYTES + 1).as_bytes()).is_none());
        let steps = |count| SAMPLE.replace(r#"{"timeDelay":3},"#, &"{},".repeat(count - 1));
        assert!(StreamMessage::parse(steps(MAX_STEPS).as_bytes()).is_some());
        assert!(StreamMessage::parse(steps(MAX_STEPS + 1).as_bytes()).is_none());
        assert!(StreamMessage::parse("[".repeat(100_000).as_bytes()).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn damage_is_refused_or_survives_a_round_trip(
            edits in prop::collection::vec((0..SAMPLE.len(), 0..6usize, "[ -~]{0,4}|\\PC{1,2}|[0-9]{1,90}"), 0..4),
            flip in prop::option::weighted(0.2, any::<(prop::sample::Index, u8)>()),
        ) {
            let mut body = SAMPLE.as_bytes().to_vec();
            for (at, length, text) in edits {
                body.splice(at.min(body.len())..(at + length).min(body.len()), text.bytes());
            }
            if let Some((at, byte)) = flip {
                *at.get_mut(&mut body) = byte;
            }
            if let Some(message) = StreamMessage::parse(&body) {
                prop_assert_eq!(StreamMessage::parse(&message.encode().unwrap()), Some(message));
            }
        }
    }
}
