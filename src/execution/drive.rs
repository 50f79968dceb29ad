//! The morsel scheduler: each thread takes the next morsel, and pushes it through its own chain.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use wholestage_runtime::batch::{Batch, Consumer, Flow, Halt, Rows};
use wholestage_runtime::memory::Budget;
use wholestage_runtime::state::Meters;
use wholestage_runtime::state::groups::{Aggregator, GroupSink};
use wholestage_runtime::vector::Screen;
use wholestage_runtime::workers::Workers;

use super::Progress;
use super::feed::Feed;
use super::morsels::Morsels;
use super::prepare::Prepared;
use crate::codegen::{Compiler, Program};
use crate::interpreter::Interpreter;
use crate::pipeline::{MeterId, Segment};
use crate::tree::with_stack;
use crate::types::{Error, Settings};

type Chain<'a> = Box<dyn Consumer + 'a>;

/// What all threads of a query see.
pub struct Shared<'a> {
    pub workers: &'a Workers,
    pub compiler: &'a Compiler,
    pub settings: &'a Settings,
    /// For each thread.
    pub meters: Vec<Meters>,
    /// The morsel that each thread is in.
    pub morsels: Vec<AtomicU64>,
    pub budget: Budget,
    pub stop: &'a AtomicBool,
    /// Whether a thread has met an error.
    pub failed: AtomicBool,
    pub progress: Option<&'a Progress>,
}

impl Shared<'_> {
    pub fn is_ending(&self) -> bool {
        self.stop.load(Relaxed) || self.failed.load(Relaxed)
    }

    /// Pushes all rows of `prepared` into `ends`, one for each thread. Morsels are numbered on from
    /// `morsels`.
    pub fn drive<'a>(
        &'a self,
        prepared: &'a Prepared,
        ends: Vec<Chain<'a>>,
        morsels: &mut u64,
    ) -> Flow {
        let ends = ends.into_iter().take(prepared.parallelism(self.workers));
        let mut chains = Vec::from_iter(
            ends.zip(&self.meters).map(|(end, meters)| self.chain(prepared, end, meters)),
        );
        match &prepared.feed {
            Feed::Leaf(leaf) => {
                self.share_out(prepared, &prepared.morsels(leaf, self.workers), chains, morsels)
            }
            Feed::Union(branches) => {
                branches.iter().try_for_each(|branch| self.drive_into(branch, &mut chains, morsels))
            }
            Feed::Rounds(rounds) => {
                rounds.each(self, &mut |round| self.drive_into(round, &mut chains, morsels))
            }
            Feed::Runs(input, layout) => {
                let sink = |chain| {
                    Box::new(GroupSink {
                        aggregator: Aggregator::new(layout, &self.budget),
                        drain: Some(chain),
                    }) as Chain
                };
                self.drive(input, chains.into_iter().map(sink).collect(), morsels)
            }
        }
    }

    fn drive_into(&self, prepared: &Prepared, chains: &mut [Chain], morsels: &mut u64) -> Flow {
        let ends = chains.iter_mut().map(|chain| Box::new(&mut **chain) as Chain).collect();
        with_stack(|| self.drive(prepared, ends, morsels))
    }

    fn chain<'a>(
        &'a self,
        prepared: &'a Prepared,
        end: Chain<'a>,
        meters: &'a Meters,
    ) -> Chain<'a> {
        let mut chain = chain_of(&prepared.segments, end, meters, self.stop);
        if !prepared.filters.is_empty() {
            chain = Box::new(Screen::new(&prepared.filters, chain));
        }
        match prepared.meter {
            Some(source) => Box::new(Metered { source, meters, next: chain }),
            None => chain,
        }
    }

    fn share_out(
        &self,
        prepared: &Prepared,
        morsels: &Morsels,
        chains: Vec<Chain>,
        numbered: &mut u64,
    ) -> Flow {
        let (next, first) = (AtomicUsize::new(0), *numbered);
        *numbered += morsels.len() as u64;
        // A metered scan must show all of its rows.
        let filters = if prepared.meter.is_some() { &[][..] } else { &prepared.filters };
        let rows_each = prepared.scanned_rows.div_ceil(morsels.len().max(1) as u64);
        let flows = self.workers.map(chains.into_iter().enumerate(), |(thread, mut chain)| {
            let meters = &self.meters[thread];
            let claims = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let mut claims = claims.take_while(|&morsel| morsel < morsels.len());
            let mut work = |morsel| {
                prepared.meter.inspect(|source| meters.enter(source.0));
                self.morsels[thread].store(first + morsel as u64, Relaxed);
                let pushed = morsels.push(morsel, filters, &mut *chain);
                self.progress.inspect(|progress| progress.advance(rows_each));
                match pushed {
                    Err(Halt::Failed(error)) => Err(error.into()),
                    _ if self.is_ending() => Err(Halt::Satisfied),
                    pushed => chain.end_morsel(first + morsel as u64).and(pushed),
                }
            };
            let flow = Error::catch(|| Ok(claims.try_for_each(&mut work)))
                .unwrap_or_else(|panic| Err(panic.into()));
            self.failed.fetch_or(matches!(flow, Err(Halt::Failed(_))), Relaxed);
            next.store(morsels.len(), Relaxed);
            meters.leave();
            flow
        });
        flows
            .into_iter()
            .max_by_key(|flow| (matches!(flow, Err(Halt::Failed(_))), flow.is_err()))
            .unwrap_or(Ok(()))
    }

    /// Counts the time of `work`, which is no pipeline, towards an operator.
    pub fn timed<R>(&self, meter: Option<MeterId>, work: impl FnOnce() -> R) -> R {
        meter.inspect(|meter| self.meters[0].enter(meter.0));
        let result = work();
        self.meters[0].leave();
        result
    }
}

/// Each segment in its engine, pushing to the next, and the last to `end`.
pub fn chain_of<'a>(
    segments: &'a [(Segment, Option<Program>)],
    end: Chain<'a>,
    meters: &'a Meters,
    stop: &'a AtomicBool,
) -> Chain<'a> {
    segments.iter().rfold(end, |next, (segment, program)| match program {
        Some(program) => Box::new(program.start(next, meters, stop)),
        None => Box::new(Interpreter::new(segment, next, meters, stop)),
    })
}

/// Counts the rows of a source.
struct Metered<'a> {
    source: MeterId,
    meters: &'a Meters,
    next: Chain<'a>,
}

impl Consumer for Metered<'_> {
    fn push(&mut self, batch: &Batch, rows: Rows) -> Flow {
        self.meters.count(self.source.0, rows.len());
        let flow = self.next.push(batch, rows);
        self.meters.enter(self.source.0);
        flow
    }

    fn end_morsel(&mut self, morsel: u64) -> Flow {
        self.next.end_morsel(morsel)
    }
}
