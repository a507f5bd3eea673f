//! Finds conflicting accesses to one block's shared memory that nothing orders, by vector clocks.
//!
//! It would rather miss a race than invent one. Any two atomic or volatile accesses are taken to
//! order their threads, only the last two readers of a byte are remembered, and threads may all
//! store the same value.

use std::collections::HashMap;
use std::sync::Arc;

use crate::program::Location;

/// What carries order from one thread to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Channel {
    Barrier(usize),
    /// `bar.warp.sync` in the warp with this first thread, for these lanes.
    Warp(u32, u32),
    Atomics,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    Write,
    /// A write of the value that was already there.
    Rewrite,
}

/// One access: who made it, when and where.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub thread: u32,
    time: u32,
    pub location: Location,
}

#[derive(Default)]
struct History {
    write: Option<Record>,
    reads: [Option<Record>; 2],
}

pub(super) struct RaceDetector {
    /// Each thread's own time, which advances when it releases.
    times: Vec<u32>,
    /// For each thread, the latest time of every other that is ordered before it. Threads that
    /// leave a barrier together share one vector.
    known: Vec<Arc<[u32]>>,
    channels: HashMap<Channel, Vec<u32>>,
    bytes: HashMap<u64, History>,
}

fn join(clock: &mut [u32], other: &[u32]) {
    clock.iter_mut().zip(other).for_each(|(time, &other)| *time = other.max(*time));
}

impl RaceDetector {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            times: vec![1; threads],
            known: vec![vec![0; threads].into(); threads],
            channels: HashMap::new(),
            bytes: HashMap::new(),
        }
    }

    /// Orders all that `threads` have done before whatever later acquires `channel`.
    pub(super) fn release(&mut self, channel: Channel, threads: impl IntoIterator<Item = u32>) {
        let clock = self.channels.entry(channel).or_insert_with(|| vec![0; self.times.len()]);
        let mut joined = None;
        for thread in threads.into_iter().map(|thread| thread as usize) {
            let known = &self.known[thread];
            // A vector that the previous thread shares has nothing to add.
            if joined.replace(known.as_ptr()) != Some(known.as_ptr()) {
                join(clock, known);
            }
            clock[thread] = self.times[thread];
            self.times[thread] += 1;
        }
    }

    /// The threads must have released `channel`, so that it holds all that they knew.
    pub(super) fn acquire(&mut self, channel: Channel, threads: impl IntoIterator<Item = u32>) {
        if let Some(clock) = self.channels.get(&channel) {
            let clock: Arc<[u32]> = clock[..].into();
            threads.into_iter().for_each(|thread| self.known[thread as usize] = clock.clone());
        }
    }

    pub(super) fn synchronize(
        &mut self,
        channel: Channel,
        threads: impl IntoIterator<Item = u32> + Clone,
    ) {
        self.release(channel, threads.clone());
        self.acquire(channel, threads);
    }

    /// Records a plain access to one byte. The error is an earlier access that it races with.
    pub(super) fn access(
        &mut self,
        address: u64,
        effect: Effect,
        thread: u32,
        location: Location,
    ) -> Result<(), Record> {
        let known = &self.known[thread as usize];
        let unordered = |record: &Record| {
            record.thread != thread && record.time > known[record.thread as usize]
        };
        let record = Some(Record { thread, time: self.times[thread as usize], location });
        let history = self.bytes.entry(address).or_default();
        let conflict = match effect {
            Effect::Rewrite => {
                history.write.take_if(|write| unordered(write));
                None
            }
            Effect::Read => {
                if history.reads[0].is_some_and(|last| last.thread != thread) {
                    history.reads[1] = history.reads[0];
                }
                history.reads[0] = record;
                history.write.filter(unordered)
            }
            Effect::Write => {
                let earlier =
                    std::mem::replace(history, History { write: record, reads: [None; 2] });
                earlier.reads.into_iter().chain([earlier.write]).flatten().find(unordered)
            }
        };
        conflict.map_or(Ok(()), Err)
    }
}
