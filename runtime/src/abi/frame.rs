//! What a generated loop is called with.

use std::sync::atomic::{AtomicBool, AtomicU64};

use super::{CallContext, Field, Status};
use crate::batch::{Flow, Halt, Values, Vector};
use crate::error::Error;
use crate::{field, match_fixed};

#[repr(C)]
pub struct Frame<'a> {
    pub context: &'a mut CallContext,
    /// The `Output` or `Aggregator` that the loop fills.
    pub sink: *mut (),
    /// The words that the code is not specialized to: literals, bases, addresses of tables.
    pub arguments: *const u64,
    pub columns: *const Addresses,
    /// The loop reads the rows `selection[start..end]`, or without a selection `start..end`.
    pub selection: *const u32,
    pub start: usize,
    pub end: usize,
    pub stop: &'a AtomicBool,
    /// The function through which cold paths call, so that no register is lost.
    pub bridge: *const (),
    /// Under `EXPLAIN ANALYZE`, this thread's counters.
    pub meters: *const AtomicU64,
}

impl Frame<'_> {
    pub const CONTEXT: Field = field!(Frame, context);
    pub const SINK: Field = field!(Frame, sink);
    pub const ARGUMENTS: Field = field!(Frame, arguments);
    pub const COLUMNS: Field = field!(Frame, columns);
    pub const SELECTION: Field = field!(Frame, selection);
    pub const START: Field = field!(Frame, start);
    pub const END: Field = field!(Frame, end);
    pub const STOP: Field = field!(Frame, stop);
    pub const BRIDGE: Field = field!(Frame, bridge);
    pub const METERS: Field = field!(Frame, meters);
}

/// Where a vector lies. What it lacks is 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Addresses {
    /// For plain strings, their offsets.
    pub values: usize,
    pub bytes: usize,
    pub nulls: usize,
}

impl Addresses {
    pub const VALUES: Field = field!(Addresses, values);
    pub const BYTES: Field = field!(Addresses, bytes);
    pub const NULLS: Field = field!(Addresses, nulls);

    pub fn of(vector: &Vector) -> Addresses {
        let values = match_fixed!(&vector.values, all => all.as_ptr() as usize, all => all.offsets().as_ptr() as usize);
        let bytes = if let Values::Strings(all) = &vector.values {
            all.bytes().as_ptr() as usize
        } else {
            0
        };
        Addresses {
            values,
            bytes,
            nulls: vector.nulls.as_ref().map_or(0, |all| all.as_ptr() as usize),
        }
    }
}

impl CallContext {
    /// Runs `work` for generated code: an error or a panic is parked, and stops the loop.
    pub fn guard(&mut self, work: impl FnOnce() -> Flow) -> Status {
        match Error::catch(|| Ok(work())) {
            Ok(Ok(())) => return Status::Ok,
            Ok(Err(Halt::Satisfied)) => {}
            Ok(Err(Halt::Failed(error))) | Err(error) => self.error = Some(error),
        }
        Status::Stop
    }
}
