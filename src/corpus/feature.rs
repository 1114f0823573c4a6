//! The reasons for keeping a sequence.

/// Something that one corpus entry stands for. An entry that owns none is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    /// The shortest known way to an edge, in a call that reverted or not.
    Edge { edge: u32, reverted: bool },
    /// An edge taken a new number of times in one call.
    Count { edge: u32, bucket: u8 },
    /// The closest that a comparison has come to its other outcome.
    Waypoint { site: u32 },
    /// A new order of magnitude in a cell that many sequences write.
    Magnitude { cell: u16, class: u8 },
    /// The best value of an optimization test.
    Best { test: usize },
}

impl Feature {
    /// How much its owner deserves to be picked, before rarity and wear.
    pub fn worth(self) -> f32 {
        match self {
            Self::Edge { reverted: false, .. } => 1.0,
            Self::Edge { reverted: true, .. } => 0.3,
            Self::Count { .. } => 0.3,
            Self::Waypoint { .. } => 0.6,
            Self::Magnitude { .. } => 0.4,
            Self::Best { .. } => 4.0,
        }
    }
}
