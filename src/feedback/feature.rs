//! The reasons for keeping a sequence.

/// A reason to keep a testcase, which then owns the feature. A testcase that owns none is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    /// The shortest known sequence to an edge, in a call that reverted or not.
    Edge { edge: u32, reverted: bool },
    /// An edge taken a new number of times in one call.
    Count { edge: u32, bucket: u8 },
    /// An edge that the call's function had not taken, by its slot in the table of those.
    Context { slot: u32 },
    /// A change to a cell that a blocked call reads, by the hash of the cell.
    Write { cell: u64 },
    /// The closest that a comparison has come to its other outcome.
    CmpDistance { site: u32 },
    /// A new order of magnitude in a cell that many sequences write.
    Magnitude { cell: u16, class: u8 },
    /// A callback that a function makes, or an inner call that took effect in one.
    Reentry { key: u64 },
    /// Something new that the senders got from another account.
    Gain { kind: u64 },
    /// The best value of an optimization test.
    Best { test: usize },
}

impl Feature {
    /// Whether trimming can tell that a shorter sequence still has the feature.
    pub fn survives_trimming(self) -> bool {
        matches!(
            self,
            Self::Edge { .. } | Self::Count { .. } | Self::Context { .. } | Self::Write { .. }
        )
    }

    /// The base energy of the feature's owner, which the scheduler scales.
    pub fn worth(self) -> f32 {
        match self {
            Self::Edge { reverted: false, .. } => 1.0,
            Self::Edge { reverted: true, .. } => 0.3,
            Self::Count { .. } => 0.3,
            Self::Context { .. } => 0.3,
            Self::Write { .. } => 0.6,
            Self::CmpDistance { .. } => 0.6,
            Self::Magnitude { .. } => 0.4,
            Self::Reentry { .. } => 0.3,
            Self::Gain { .. } => 1.0,
            Self::Best { .. } => 4.0,
        }
    }
}
