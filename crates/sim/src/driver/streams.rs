//! Streams, events and host callbacks.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::{Out, conclude, device, give, poll, synchronize, wait_for};
use crate::device::{Milestone, StreamId};
use crate::fault::{Result, Status};

/// The lowest handles stand for default streams.
static NEXT_STREAM: AtomicUsize = AtomicUsize::new(16);

/// An event's handle is its index plus one.
fn events() -> MutexGuard<'static, Vec<Milestone>> {
    static EVENTS: Mutex<Vec<Milestone>> = Mutex::new(Vec::new());
    EVENTS.lock().expect("a panic in the driver aborts the process")
}

fn recorded(event: usize) -> Result<Milestone> {
    events().get(event.wrapping_sub(1)).copied().ok_or_else(|| Status::InvalidHandle.into())
}

fn query(milestone: Milestone) -> Result<()> {
    if poll(milestone)? { Ok(()) } else { Err(Status::NotReady.into()) }
}

export! {
    fn cuStreamCreate(stream: Out<StreamId>, _flags: c_uint) {
        give(stream, NEXT_STREAM.fetch_add(1, Ordering::Relaxed))
    }

    fn cuStreamSynchronize | cuStreamDestroy | cuStreamDestroy_v2(stream: StreamId) {
        synchronize(stream)
    }

    fn cuStreamQuery(stream: StreamId) {
        let end = device()?.end_of(stream);
        query(end)
    }

    fn cuStreamWaitEvent(_stream: StreamId, event: usize, _flags: c_uint) {
        wait_for(recorded(event)?)
    }

    fn cuLaunchHostFunc(stream: StreamId, callback: extern "C" fn(*mut c_void), data: *mut c_void) {
        synchronize(stream).map(|()| callback(data))
    }

    fn cuStreamAddCallback(
        stream: StreamId,
        callback: extern "C" fn(StreamId, c_int, *mut c_void),
        data: *mut c_void,
        _flags: c_uint,
    ) {
        callback(stream, conclude(|| synchronize(stream)), data);
        Ok(())
    }

    fn cuEventCreate(event: Out<usize>, _flags: c_uint) {
        let mut events = events();
        events.push(Milestone::default());
        give(event, events.len())
    }

    fn cuEventRecord(event: usize, stream: StreamId) {
        let end = device()?.end_of(stream);
        *events().get_mut(event.wrapping_sub(1)).ok_or(Status::InvalidHandle)? = end;
        Ok(())
    }

    fn cuEventQuery(event: usize) {
        query(recorded(event)?)
    }

    fn cuEventSynchronize(event: usize) {
        wait_for(recorded(event)?)
    }

    fn cuEventDestroy | cuEventDestroy_v2(event: usize) {
        recorded(event).map(drop)
    }
}
