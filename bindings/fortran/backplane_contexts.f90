! What a forward, a backward and a part of a loop are given.
module backplane_contexts
  use backplane_abi
  use backplane_arrays
  implicit none
  private
  public :: bp_context, bp_routine, bp_loop_routine, bp_table, bp_run

  ! The host's table, for what this layer leaves out. It is set when the plugin is loaded.
  type(bp_api), pointer :: bp_table => null()

  ! Every position counts from 1. After a failure the results are harmless blanks and the first message is kept, so
  ! one `if (op%failed()) return` serves a run of calls.
  type :: bp_context
    type(bp_call), pointer :: raw => null()
    type(c_ptr), pointer, private :: results(:) => null()
    character(:), allocatable, private :: failure
    integer(c_int32_t), private :: failure_kind = BP_ERROR_REFUSED_INPUT
  contains
    procedure :: fail, failed, parallel_for
    procedure :: tensor, float => float_argument, int => int_argument, bool => bool_argument, needs_grad
    procedure :: new_output, output => result_array, save => save_array ! in a forward
    procedure :: new_gradient, gradient => result_array, upstream, saved ! in a backward
    generic :: view => view_float64, view_float32, view_int64
    procedure, private :: view_float64, view_float32, view_int64
  end type

  abstract interface
    subroutine bp_routine(op)
      import
      type(bp_context), intent(inout) :: op
    end subroutine
    subroutine bp_loop_routine(op, first, last)
      import
      type(bp_context), intent(inout) :: op
      integer(c_int64_t), intent(in) :: first, last
    end subroutine
  end interface

  type :: loop
    type(bp_call), pointer :: raw
    type(c_ptr), pointer :: results(:)
    procedure(bp_loop_routine), pointer, nopass :: body
  end type

contains

  ! Runs a forward or a backward on behalf of the core.
  recursive integer(c_int32_t) function bp_run(routine, raw, results, result_count)
    procedure(bp_routine) :: routine
    type(c_ptr), intent(in) :: raw, results
    integer(c_int32_t), intent(in) :: result_count
    type(bp_context) :: op
    call c_f_pointer(raw, op%raw)
    call c_f_pointer(results, op%results, [result_count])
    call routine(op)
    bp_run = status_of(op)
  end function

  integer(c_int32_t) function status_of(op)
    type(bp_context), intent(in) :: op
    procedure(bp_api_fail), pointer :: report
    procedure(bp_api_fail_as), pointer :: report_as
    character(:, c_char), allocatable, target :: message
    status_of = BP_OK
    if (.not. op%failed()) return
    message = op%failure // c_null_char
    if (op%failure_kind /= BP_ERROR_REFUSED_INPUT .and. bp_table%level >= 2) then
      call c_f_procpointer(bp_table%fail_as, report_as)
      status_of = report_as(op%failure_kind, c_loc(message))
    else
      call c_f_procpointer(bp_table%fail, report) ! which keeps the kind of a failure that is passed on
      status_of = report(c_loc(message))
    end if
  end function

  ! Use this, never `stop`, which would end the host. Leave out the operator's name: the core adds that.
  ! `kind` is one of BP_ERROR_*, and by default refused input.
  subroutine fail(op, message, kind)
    class(bp_context), intent(inout) :: op
    character(*), intent(in) :: message
    integer(c_int32_t), intent(in), optional :: kind
    if (op%failed()) return
    op%failure = message
    if (present(kind)) op%failure_kind = kind
  end subroutine

  pure logical function failed(op)
    class(bp_context), intent(in) :: op
    failed = allocated(op%failure)
  end function

  subroutine fail_with_last_error(op)
    class(bp_context), intent(inout) :: op
    interface
      pure integer(c_size_t) function strlen(text) bind(C)
        import
        type(c_ptr), value :: text
      end function
    end interface
    procedure(bp_api_last_error), pointer :: last_error
    character(kind=c_char), pointer :: letters(:)
    type(c_ptr) :: text
    call c_f_procpointer(bp_table%last_error, last_error)
    text = last_error()
    call c_f_pointer(text, letters, [strlen(text)])
    call op%fail(transfer(letters, repeat(' ', size(letters))))
  end subroutine

  logical function in_range(op, what, position, count)
    class(bp_context), intent(inout) :: op
    character(*), intent(in) :: what
    integer, intent(in) :: position, count
    in_range = position >= 1 .and. position <= count
    if (in_range) return
    call op%fail(what // ' ' // bp_text(int(position, c_int64_t)) // ' is out of range: there are ' // &
                 bp_text(int(count, c_int64_t)))
  end function

  ! ---- Arguments. A backward gets them at the same positions, except for the tensors. ----

  ! The bits of an argument. Only a tensor may be None, and is then a null handle.
  integer(c_int64_t) function argument(op, position, kind, what)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position, kind
    character(*), intent(in) :: what
    type(bp_value), pointer :: args(:)
    argument = 0
    if (.not. in_range(op, 'argument', position, op%raw%arg_count)) return
    call c_f_pointer(op%raw%args, args, [op%raw%arg_count])
    if (args(position)%kind == kind) then
      argument = args(position)%as
    else if (args(position)%kind /= BP_KIND_NONE .or. kind /= BP_KIND_TENSOR .or. is_backward(op)) then
      call op%fail('argument ' // bp_text(int(position, c_int64_t)) // ' cannot be read as ' // what)
    end if
  end function

  pure logical function is_backward(op)
    class(bp_context), intent(in) :: op
    is_backward = c_associated(op%raw%upstream)
  end function

  type(bp_array) function tensor(op, position)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position
    tensor = bp_array_of(transfer(argument(op, position, BP_KIND_TENSOR, 'a tensor'), c_null_ptr))
  end function

  real(c_double) function float_argument(op, position)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position
    float_argument = transfer(argument(op, position, BP_KIND_FLOAT, 'a float'), 0.0_c_double)
  end function

  integer(c_int64_t) function int_argument(op, position)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position
    int_argument = argument(op, position, BP_KIND_INT, 'an int')
  end function

  logical function bool_argument(op, position)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position
    bool_argument = argument(op, position, BP_KIND_BOOL, 'a bool') /= 0
  end function

  ! The inputs are the tensor arguments alone.
  logical function needs_grad(op, input)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: input
    integer(c_int8_t), pointer :: needs(:)
    call c_f_pointer(op%raw%needs_grad, needs, [op%raw%input_count])
    needs_grad = in_range(op, 'input', input, op%raw%input_count)
    if (needs_grad) needs_grad = needs(input) /= 0
  end function

  ! ---- Results, and what a forward passes on to its backward ----

  ! Makes the output at `position`, full of zeros. A scalar leaves out `extents`.
  subroutine new_output(op, position, dtype, extents)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position
    integer(c_int32_t), intent(in) :: dtype
    integer(c_int64_t), intent(in), optional :: extents(:)
    integer(c_int64_t) :: none(0)
    if (.not. in_range(op, 'output', position, size(op%results))) return
    if (present(extents)) then
      call new_result(op, position, dtype, extents)
    else
      call new_result(op, position, dtype, none)
    end if
  end subroutine

  ! Makes the gradient of `input`, full of zeros, if it is needed. It has that input's shape, unless an operator that
  ! declares BP_OPERATOR_BROADCASTS gives the `extents` that it was broadcast to.
  subroutine new_gradient(op, input, extents)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: input
    integer(c_int64_t), intent(in), optional :: extents(:)
    type(bp_input), pointer :: inputs(:)
    integer(c_int64_t), pointer :: sizes(:)
    if (.not. is_backward(op)) call op%fail('new_gradient is for a backward')
    if (op%failed()) return
    if (.not. op%needs_grad(input)) return
    call c_f_pointer(op%raw%inputs, inputs, [op%raw%input_count])
    if (present(extents)) then
      call new_result(op, input, inputs(input)%dtype, extents)
    else
      call c_f_pointer(inputs(input)%shape, sizes, [inputs(input)%rank])
      call new_result(op, input, inputs(input)%dtype, sizes(size(sizes):1:-1))
    end if
  end subroutine

  subroutine new_result(op, position, dtype, extents)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position
    integer(c_int32_t), intent(in) :: dtype
    integer(c_int64_t), intent(in) :: extents(:)
    procedure(bp_api_allocate), pointer :: allocate_tensor
    integer(c_int64_t), target :: sizes(size(extents) + 1) ! c_loc takes no empty array
    integer(c_int8_t), pointer, contiguous :: bytes(:)
    type(bp_array) :: made
    if (c_associated(op%results(position))) call op%fail('a result was made twice')
    if (op%failed()) return
    sizes(:size(extents)) = extents(size(extents):1:-1)
    call c_f_procpointer(bp_table%allocate, allocate_tensor)
    op%results(position) = allocate_tensor(dtype, size(extents), c_loc(sizes))
    made = bp_array_of(op%results(position))
    if (.not. made%exists()) call fail_with_last_error(op)
    call c_f_pointer(made%data, bytes, [made%size * merge(1, merge(4, 8, dtype == BP_FLOAT32), dtype == BP_BOOL)])
    bytes = 0
  end subroutine

  type(bp_array) function result_array(op, position)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position
    result_array = bp_array()
    if (in_range(op, 'result', position, size(op%results))) result_array = bp_array_of(op%results(position))
  end function

  ! Keeps an array for `saved`.
  subroutine save_array(op, array)
    class(bp_context), intent(inout) :: op
    type(bp_array), intent(in) :: array
    procedure(bp_api_save), pointer :: save_tensor
    if (op%failed()) return
    call c_f_procpointer(bp_table%save, save_tensor)
    if (save_tensor(c_loc(op%raw), array%handle, 0) /= BP_OK) call fail_with_last_error(op)
  end subroutine

  type(bp_array) function saved(op, position)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: position
    saved = item(op, 'saved tensor', position, op%raw%saved, op%raw%saved_count)
  end function

  ! The gradient of an output. Where there are several, one that does not exist is zero.
  type(bp_array) function upstream(op, output)
    class(bp_context), intent(inout) :: op
    integer, intent(in) :: output
    upstream = item(op, 'upstream gradient', output, op%raw%upstream, op%raw%output_count)
  end function

  type(bp_array) function item(op, what, position, list, count)
    class(bp_context), intent(inout) :: op
    character(*), intent(in) :: what
    integer, intent(in) :: position, count
    type(c_ptr), intent(in) :: list
    type(c_ptr), pointer :: handles(:)
    item = bp_array()
    if (.not. in_range(op, what, position, count)) return
    call c_f_pointer(list, handles, [count])
    item = bp_array_of(handles(position))
  end function

  ! ---- Typed views ----

  ! `call op%view(array, flat)` points at the elements without a copy, and fails for another dtype. For more dims,
  ! follow it with `matrix(1:m, 1:n) => flat`. An array that does not exist has no elements.
  subroutine view_float64(op, array, flat)
    class(bp_context), intent(inout) :: op
    type(bp_array), intent(in) :: array
    real(c_double), pointer, intent(out) :: flat(:)
    call c_f_pointer(array%data, flat, [viewable(op, array, BP_FLOAT64, 'float64')])
  end subroutine

  subroutine view_float32(op, array, flat)
    class(bp_context), intent(inout) :: op
    type(bp_array), intent(in) :: array
    real(c_float), pointer, intent(out) :: flat(:)
    call c_f_pointer(array%data, flat, [viewable(op, array, BP_FLOAT32, 'float32')])
  end subroutine

  subroutine view_int64(op, array, flat)
    class(bp_context), intent(inout) :: op
    type(bp_array), intent(in) :: array
    integer(c_int64_t), pointer, intent(out) :: flat(:)
    call c_f_pointer(array%data, flat, [viewable(op, array, BP_INT64, 'int64')])
  end subroutine

  integer(c_int64_t) function viewable(op, array, dtype, name)
    class(bp_context), intent(inout) :: op
    type(bp_array), intent(in) :: array
    integer(c_int32_t), intent(in) :: dtype
    character(*), intent(in) :: name
    if (array%exists() .and. array%dtype /= dtype) call op%fail('a tensor of another dtype was viewed as ' // name)
    viewable = merge(0_c_int64_t, array%size, op%failed())
  end function

  ! ---- Loops ----

  ! Runs `body` on parts first..last of 1..count, each of at least `grain`, on the host's threads. Each part has a
  ! context of its own, with which it may read everything, write elements and fail, but make and save nothing.
  recursive subroutine parallel_for(op, count, grain, body)
    class(bp_context), intent(inout) :: op
    integer(c_int64_t), intent(in) :: count, grain
    procedure(bp_loop_routine) :: body
    procedure(bp_api_parallel_for), pointer :: run_parts
    type(loop), target :: job
    if (op%failed()) return
    job%raw => op%raw
    job%results => op%results
    job%body => body
    call c_f_procpointer(bp_table%parallel_for, run_parts)
    if (run_parts(count, grain, c_funloc(run_part), c_loc(job)) /= BP_OK) call fail_with_last_error(op)
  end subroutine

  recursive integer(c_int32_t) function run_part(user, begin, end) bind(C, name='')
    type(c_ptr), value :: user
    integer(c_int64_t), value :: begin, end
    type(loop), pointer :: job
    type(bp_context) :: op
    call c_f_pointer(user, job)
    op%raw => job%raw
    op%results => job%results
    call job%body(op, begin + 1, end)
    run_part = status_of(op)
  end function
end module
