! Uses the parts of the binding that plugins/tridiagonal does not, and misuses them on request.
module probe
  use backplane
  implicit none
contains
  type(c_ptr) function backplane_plugin() bind(C)
    backplane_plugin = bp_plugin_of(register)
  end function

  subroutine register()
    call bp_add_operator('fortran_row_sums(Tensor x, Tensor<int64>? shifts, float factor, bool negate, int fault=0)' // &
                         ' -> (Tensor sums, Tensor<int64> count)', forward, thread_safe=.false., &
                         contract_checks=.false.)
  end subroutine

  subroutine forward(op)
    type(bp_context), intent(inout) :: op
    type(bp_array) :: x
    real(c_double), pointer :: flat(:), rows(:, :), sums(:)
    integer(c_int64_t), pointer :: shifts(:), count(:)
    real(c_double) :: factor
    x = op%tensor(1)
    factor = op%float(3)
    if (op%bool(4)) factor = -factor
    select case (op%int(5))
    case (1)
      factor = op%float(1)
    case (2)
      x = op%saved(1)
    case (3)
      call op%new_output(1, BP_FLOAT64, [-1_c_int64_t])
    case (4)
      call op%new_output(3, BP_FLOAT64)
    case (5)
      call op%fail('asked to stop', BP_ERROR_INTERRUPTED)
    case (6)
      call op%new_output(1, BP_FLOAT64, [2_c_int64_t**55])
    end select
    call op%new_output(1, BP_FLOAT64, x%extents(2:2))
    call op%new_output(2, BP_INT64)
    call op%view(x, flat)
    call op%view(op%tensor(2), shifts)
    call op%view(op%output(1), sums)
    call op%view(op%output(2), count)
    if (op%failed()) return
    rows(1:x%extents(1), 1:x%extents(2)) => flat
    sums = factor * sum(rows, 1) + real(sum(shifts), c_double)
    count = x%size
  end subroutine
end module
