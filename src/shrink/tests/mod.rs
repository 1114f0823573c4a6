//! The shrinker against contracts modelled in Rust.

mod contracts;
mod model;
mod moves;
mod properties;
mod slices;
