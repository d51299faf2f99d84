! Tensors as Fortran arrays.
module backplane_arrays
  use backplane_abi
  implicit none
  private
  public :: bp_array, bp_array_of, bp_text

  ! A borrowed, dense tensor. Its dims are in Fortran's order: C's [batch, rows, columns] is (columns, rows, batch).
  type :: bp_array
    type(c_ptr) :: handle = c_null_ptr ! null for a `Tensor?` that was left out, and for a zero gradient
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: dtype = 0
    integer :: rank = 0
    integer(c_int64_t) :: size = 0
    integer(c_int64_t) :: extents(BP_MAX_RANK) = 1 ! 1 beyond the rank, as broadcasting has it
  contains
    procedure :: exists, shape => shape_of, get, put
  end type

  ! An integer, or an array's shape in the caller's order, for messages. Neither result has a deferred length, which
  ! gfortran keeps in a static variable that threads would share.
  interface bp_text
    module procedure integer_text, shape_text
  end interface

contains

  type(bp_array) function bp_array_of(handle) result(array)
    type(c_ptr), intent(in) :: handle
    type(bp_tensor), pointer :: tensor
    integer(c_int64_t), pointer :: sizes(:)
    array = bp_array()
    if (.not. c_associated(handle)) return
    call c_f_pointer(handle, tensor)
    array = bp_array(handle, tensor%data, tensor%dtype, tensor%rank, tensor%numel)
    call c_f_pointer(tensor%shape, sizes, [tensor%rank])
    array%extents(:array%rank) = sizes(array%rank:1:-1)
  end function

  pure logical function exists(array)
    class(bp_array), intent(in) :: array
    exists = c_associated(array%handle)
  end function

  pure function shape_of(array) result(extents)
    class(bp_array), intent(in) :: array
    integer(c_int64_t) :: extents(array%rank)
    extents = array%extents(:array%rank)
  end function

  ! Fills `values` with the elements from `first` on, whatever the dtype, so that one kernel serves them all.
  ! Elements that the array does not have, such as all those of a zero gradient, are read as zero.
  subroutine get(array, first, values)
    class(bp_array), intent(in) :: array
    integer(c_int64_t), intent(in) :: first
    real(c_double), intent(out) :: values(:)
    real(c_double), pointer :: doubles(:)
    real(c_float), pointer :: floats(:)
    integer(c_int64_t), pointer :: integers(:)
    logical(c_bool), pointer :: bools(:)
    integer(c_int64_t) :: count
    count = overlap(array, first, size(values, kind=c_int64_t))
    values(count + 1:) = 0
    if (count == 0) return
    select case (array%dtype)
    case (BP_FLOAT64)
      call c_f_pointer(array%data, doubles, [array%size])
      values(:count) = doubles(first:first + count - 1)
    case (BP_FLOAT32)
      call c_f_pointer(array%data, floats, [array%size])
      values(:count) = floats(first:first + count - 1)
    case (BP_INT64)
      call c_f_pointer(array%data, integers, [array%size])
      values(:count) = real(integers(first:first + count - 1), c_double)
    case (BP_BOOL)
      call c_f_pointer(array%data, bools, [array%size])
      values(:count) = merge(1, 0, bools(first:first + count - 1))
    end select
  end subroutine

  ! The reverse of `get`. Elements that the array does not have, such as all those of a gradient that nobody needs, are
  ! dropped.
  subroutine put(array, first, values)
    class(bp_array), intent(in) :: array
    integer(c_int64_t), intent(in) :: first
    real(c_double), intent(in) :: values(:)
    real(c_double), pointer :: doubles(:)
    real(c_float), pointer :: floats(:)
    integer(c_int64_t), pointer :: integers(:)
    logical(c_bool), pointer :: bools(:)
    integer(c_int64_t) :: count
    count = overlap(array, first, size(values, kind=c_int64_t))
    if (count == 0) return
    select case (array%dtype)
    case (BP_FLOAT64)
      call c_f_pointer(array%data, doubles, [array%size])
      doubles(first:first + count - 1) = values(:count)
    case (BP_FLOAT32)
      call c_f_pointer(array%data, floats, [array%size])
      floats(first:first + count - 1) = real(values(:count), c_float)
    case (BP_INT64)
      call c_f_pointer(array%data, integers, [array%size])
      integers(first:first + count - 1) = int(values(:count), c_int64_t)
    case (BP_BOOL)
      call c_f_pointer(array%data, bools, [array%size])
      bools(first:first + count - 1) = values(:count) /= 0
    end select
  end subroutine

  pure integer(c_int64_t) function overlap(array, first, wanted)
    class(bp_array), intent(in) :: array
    integer(c_int64_t), intent(in) :: first, wanted
    overlap = merge(max(0_c_int64_t, min(wanted, array%size - first + 1)), 0_c_int64_t, first >= 1)
  end function

  pure function padded_list(values) result(text)
    integer(c_int64_t), intent(in) :: values(:)
    character(22 * BP_MAX_RANK) :: text
    write (text, '(*(i0, :, ", "))') values
  end function

  pure function integer_text(value) result(text)
    integer(c_int64_t), intent(in) :: value
    character(len_trim(padded_list([value]))) :: text
    text = padded_list([value])
  end function

  pure function shape_text(array) result(text)
    type(bp_array), intent(in) :: array
    character(len_trim(padded_list(array%extents(:array%rank))) + 2) :: text
    text = '[' // trim(padded_list(array%extents(array%rank:1:-1))) // ']'
  end function
end module
