//! The shrinker against contracts modelled in Rust.

/// A model with one function, which fails if `$condition` holds.
macro_rules! failing {
    ($signature:literal, |$m:ident| $condition:expr) => {
        Model::new(&[$signature], |$m, _| {
            let condition = $condition;
            $m.fail_if(condition);
            Some(())
        })
    };
}

mod contracts;
mod model;
mod passes;
mod properties;
mod shared;
mod slices;
