//! Operators for backplane: implement [`Operator`], and name the type in [`plugin!`].
//! What this layer leaves out is reached through [`api`] and [`sys`].

#[rustfmt::skip]
pub mod sys;

mod call;
mod error;
mod operator;
mod parallel;
mod tensor;

pub use call::{call, Backward, Call, Forward, FromValue, Value};
pub use error::{Error, Result};
pub use operator::{Operator, Registrar};
pub use parallel::{grain_for, parallel_for};
pub use tensor::{Buffer, DType, Element, Float, Tensor};

use std::sync::atomic::{AtomicPtr, Ordering};

static TABLE: AtomicPtr<sys::bp_api> = AtomicPtr::new(std::ptr::null_mut());

/// The host's table. Panics if no host has loaded this plugin. A plugin that calls a function of level 2 says so in
/// [`plugin!`].
pub fn api() -> &'static sys::bp_api {
    // SAFETY: the table stays valid for ever.
    unsafe { TABLE.load(Ordering::Acquire).as_ref() }.expect("no backplane host has loaded this plugin")
}

/// This layer can do without level 2, so that a plugin still loads in a host of level 1.
fn has_level_2() -> bool {
    api().level >= 2
}

/// An array of the core's, whose pointer may be null if it is empty.
unsafe fn slice<'a, T>(data: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        &[]
    } else {
        std::slice::from_raw_parts(data, count)
    }
}

/// Once in a library: `backplane::plugin!(First, Second);` registers those operators. A plugin that needs more of
/// [`api`] than level 1 has states that first: `backplane::plugin!(level = 2; First, Second);`.
#[macro_export]
macro_rules! plugin {
    (level = $level:expr; $($operator:ty),+ $(,)?) => {
        #[no_mangle]
        pub extern "C" fn backplane_plugin() -> *const $crate::sys::bp_plugin {
            use $crate::sys;
            unsafe extern "C" fn init(api: *const sys::bp_api, registrar: *mut sys::bp_registrar) -> sys::bp_status {
                let register = |registrar: &$crate::Registrar| {
                    $(registrar.add::<$operator>()?;)+
                    Ok(())
                };
                unsafe { $crate::Registrar::run(api, registrar, register) }
            }
            static PLUGIN: sys::bp_plugin = sys::bp_plugin {
                struct_size: ::std::mem::size_of::<sys::bp_plugin>() as u32,
                abi_level: $level,
                init: Some(init),
            };
            &PLUGIN
        }
    };
    ($($operator:ty),+ $(,)?) => {
        $crate::plugin!(level = 1; $($operator),+);
    };
}
