//! A file in any dialect, plus flags, becomes one validated [`Settings`].

mod settings;

pub use settings::*;
