//! Loops on the host's threads.

use crate::error::{check, guarded};
use crate::{api, sys, Result};
use std::os::raw::c_void;

/// The grain of a loop whose every step costs `work` simple element operations.
pub fn grain_for(work: usize) -> usize {
    (32768 / work.max(1)).max(1)
}

/// Runs `body(index, item)` for every item, giving a thread at least `grain` of them.
/// To write whole rows, pass the collected `chunks_mut` of a buffer.
pub fn parallel_for<T, F>(items: &mut [T], grain: usize, body: F) -> Result<()>
where
    T: Send,
    F: Fn(usize, &mut T) -> Result<()> + Sync,
{
    unsafe extern "C" fn part<T, F>(user: *mut c_void, begin: i64, end: i64) -> sys::bp_status
    where
        F: Fn(usize, &mut T) -> Result<()>,
    {
        let (items, body) = &*user.cast::<(*mut T, F)>();
        // SAFETY: the parts do not overlap, so each item has one borrower.
        guarded(|| (begin as usize..end as usize).try_for_each(|index| body(index, &mut *items.add(index))))
    }

    let (count, grain) = (i64::try_from(items.len())?, i64::try_from(grain)?);
    let mut job = (items.as_mut_ptr(), body);
    check(unsafe { (api().parallel_for)(count, grain, Some(part::<T, F>), std::ptr::addr_of_mut!(job).cast()) })
}
