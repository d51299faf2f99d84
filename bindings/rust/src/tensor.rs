//! Tensors, and typed access to their elements.

use crate::{api, require, slice, sys, Error, Result};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

/// Open, because a later core may know more dtypes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DType(pub sys::bp_dtype);

impl DType {
    pub const BOOL: Self = Self(sys::BP_BOOL);
    pub const INT64: Self = Self(sys::BP_INT64);
    pub const FLOAT32: Self = Self(sys::BP_FLOAT32);
    pub const FLOAT64: Self = Self(sys::BP_FLOAT64);
    pub const COMPLEX64: Self = Self(sys::BP_COMPLEX64);
    pub const COMPLEX128: Self = Self(sys::BP_COMPLEX128);
}

impl std::fmt::Debug for DType {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match *self {
            Self::BOOL => "bool",
            Self::INT64 => "int64",
            Self::FLOAT32 => "float32",
            Self::FLOAT64 => "float64",
            Self::COMPLEX64 => "complex64",
            Self::COMPLEX128 => "complex128",
            _ => "an unknown dtype",
        })
    }
}

/// # Safety
/// The type has the layout of `DTYPE`, and all bits zero is one of its values.
pub unsafe trait Element: Copy + Send + Sync + 'static {
    const DTYPE: DType;
}

unsafe impl Element for bool {
    const DTYPE: DType = DType::BOOL;
}
unsafe impl Element for i64 {
    const DTYPE: DType = DType::INT64;
}
unsafe impl Element for f32 {
    const DTYPE: DType = DType::FLOAT32;
}
unsafe impl Element for f64 {
    const DTYPE: DType = DType::FLOAT64;
}

/// Lets one generic kernel serve both floating dtypes: `into` widens, and `from_f64` rounds.
pub trait Float: Element + Into<f64> {
    fn from_f64(value: f64) -> Self;
}

impl Float for f32 {
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}
impl Float for f64 {
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// One reference to a tensor. Cloning shares the elements, which cannot be written: [`Buffer`] makes new ones.
pub struct Tensor(NonNull<sys::bp_tensor>);

// SAFETY: the table may be called from any thread, and a Tensor changes nothing but the count of references.
unsafe impl Send for Tensor {}
unsafe impl Sync for Tensor {}

impl Tensor {
    /// Takes over a reference that the table returned. Null is the table's latest error.
    ///
    /// # Safety
    /// `handle` is null, or a reference that the caller owns.
    pub unsafe fn from_raw(handle: *mut sys::bp_tensor) -> Result<Self> {
        NonNull::new(handle).map(Self).ok_or_else(Error::last)
    }

    pub(crate) unsafe fn share(handle: *mut sys::bp_tensor) -> Option<Self> {
        let handle = NonNull::new(handle)?;
        (api().retain)(handle.as_ptr());
        Some(Self(handle))
    }

    pub fn as_raw(&self) -> *mut sys::bp_tensor {
        self.0.as_ptr()
    }

    /// Hands the reference on.
    pub fn into_raw(self) -> *mut sys::bp_tensor {
        std::mem::ManuallyDrop::new(self).as_raw()
    }

    pub fn dtype(&self) -> DType {
        DType(self.header().dtype)
    }

    pub fn shape(&self) -> &[usize] {
        const _: () = assert!(usize::BITS == i64::BITS);
        // SAFETY: sizes are never negative.
        unsafe { slice(self.header().shape.cast(), self.header().rank as usize) }
    }

    /// The elements, row-major. Fails for another dtype, and for a view that is not dense.
    pub fn data<T: Element>(&self) -> Result<&[T]> {
        let header = self.header();
        require!(self.dtype() == T::DTYPE, "a tensor of {:?} was read as {:?}", self.dtype(), T::DTYPE);
        require!(header.flags & sys::BP_TENSOR_CONTIGUOUS != 0, "a tensor that is not dense was read as a slice");
        if header.flags & sys::BP_TENSOR_REQUIRES_GRAD != 0 {
            unsafe { (api().note_raw_read)() };
        }
        Ok(unsafe { slice(header.data.cast(), header.numel as usize) })
    }

    /// A dense, differentiable copy.
    pub fn copy(&self, dtype: DType) -> Result<Self> {
        unsafe { Self::from_raw((api().copy)(self.as_raw(), dtype.0)) }
    }

    fn header(&self) -> &sys::bp_tensor {
        unsafe { self.0.as_ref() }
    }
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        unsafe { (api().retain)(self.as_raw()) };
        Self(self.0)
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        unsafe { (api().release)(self.as_raw()) }
    }
}

/// A new tensor that nobody else holds yet, as a mutable slice in the host's memory. `into` makes it a [`Tensor`].
pub struct Buffer<T: Element>(Tensor, PhantomData<T>);

impl<T: Element> Buffer<T> {
    pub fn zeros(shape: &[usize]) -> Result<Self> {
        let rank = i32::try_from(shape.len())?;
        let tensor = unsafe { Tensor::from_raw((api().allocate)(T::DTYPE.0, rank, shape.as_ptr().cast())) }?;
        let header = tensor.header();
        if header.numel > 0 {
            unsafe { header.data.cast::<T>().write_bytes(0, header.numel as usize) };
        }
        Ok(Self(tensor, PhantomData))
    }
}

impl<T: Element> Deref for Buffer<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        let header = self.0.header();
        unsafe { slice(header.data.cast(), header.numel as usize) }
    }
}

impl<T: Element> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self.0.header().numel {
            0 => &mut [],
            count => unsafe { std::slice::from_raw_parts_mut(self.0.header().data.cast(), count as usize) },
        }
    }
}

impl<T: Element> From<Buffer<T>> for Tensor {
    fn from(buffer: Buffer<T>) -> Self {
        buffer.0
    }
}
