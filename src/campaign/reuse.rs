//! What one campaign leaves to the next on its thread. A project may have hundreds of campaigns that
//! each take a few milliseconds.

use std::sync::Arc;

use anyhow::Result;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::harness::{Harness, SetupStep};
use crate::mutators::Constants;

#[derive(Default)]
pub(super) struct Reusable {
    /// Its threads keep their allocator's pages and their caches of hashes.
    pool: Option<ThreadPool>,
    /// The constants of the last stateless test, with its set-up.
    constants: Option<(Arc<[SetupStep]>, Constants)>,
}

impl Reusable {
    pub fn pool(&mut self, workers: usize) -> Result<&ThreadPool> {
        let pool = match self.pool.take().filter(|it| it.current_num_threads() == workers) {
            Some(pool) => pool,
            None => {
                let builder = ThreadPoolBuilder::new().num_threads(workers);
                builder.thread_name(|index| format!("worker-{index}")).build()?
            }
        };
        Ok(self.pool.insert(pool))
    }

    /// [`Constants::gather`]. The stateless tests of one set-up differ only in their function.
    pub fn constants(&mut self, harness: &Harness) -> Constants {
        if !harness.is_stateless {
            return Constants::gather(harness);
        }
        self.constants.take_if(|(set_up, _)| !Arc::ptr_eq(set_up, &harness.setup));
        let gather = || (harness.setup.clone(), Constants::gather(harness));
        let (_, shared) = self.constants.get_or_insert_with(gather);
        Constants { functions: harness.function_pointers(), ..shared.clone() }
    }
}
