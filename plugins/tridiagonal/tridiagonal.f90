! Solves A x = b for batches of tridiagonal matrices, by Gaussian elimination with partial pivoting.
!
! To the caller, `diagonal` and `b` are [..., n], `lower` and `upper` are [..., n - 1], and the leading dims broadcast.
! With y the solution of the transposed system for the upstream gradient, the gradient of b is y and that of A(i, j) is
! -y(i) x(j). Both dtypes are computed in float64.
module tridiagonal
  use backplane
  implicit none
  private

  integer, parameter :: dp = c_double, long = c_int64_t
  ! The positions of the arguments and of the saved arrays, in which x takes the place of b.
  integer, parameter :: at_lower = 1, at_diagonal = 2, at_upper = 3, at_b = 4, at_x = 4

contains

  type(c_ptr) function backplane_plugin() bind(C)
    backplane_plugin = bp_plugin_of(register)
  end function

  subroutine register()
    call bp_add_operator('tridiagonal_solve(Tensor lower, Tensor diagonal, Tensor upper, Tensor b) -> Tensor', &
                         forward, backward, broadcasts=.true., &
                         description='Solves tridiagonal systems, given as [..., n - 1], [..., n], [..., n - 1] ' // &
                         'and [..., n], with pivoting')
  end subroutine

  subroutine forward(op)
    type(bp_context), intent(inout) :: op
    type(bp_array) :: inputs(4), x
    integer(long) :: n, extents(BP_MAX_RANK)
    integer :: i
    inputs = [(op%tensor(i), i = 1, 4)]
    n = inputs(at_diagonal)%extents(1)
    extents = 1
    do i = 1, 4
      where (extents == 1) extents = inputs(i)%extents
    end do
    extents(1) = n

    if (any(inputs%rank == 0) .or. any(inputs%extents(1) /= [n - 1, n, n - 1, n])) then
      call refuse('the last dims must be n - 1, n, n - 1 and n')
    end if
    do i = 1, 4
      if (any(inputs(i)%extents(2:) /= 1 .and. inputs(i)%extents(2:) /= extents(2:))) then
        call refuse('the leading dims must broadcast')
      end if
    end do

    call op%new_output(1, inputs(at_b)%dtype, extents(:maxval(inputs%rank)))
    if (op%failed()) return
    x = op%output(1)
    call op%parallel_for(x%size / n, grain(n), solve_systems)
    do i = at_lower, at_upper
      call op%save(inputs(i))
    end do
    call op%save(x)
  contains
    subroutine refuse(rule)
      character(*), intent(in) :: rule
      call op%fail(rule // ', but lower is ' // bp_text(inputs(at_lower)) // ', diagonal is ' // &
                   bp_text(inputs(at_diagonal)) // ', upper is ' // bp_text(inputs(at_upper)) // ' and b is ' // &
                   bp_text(inputs(at_b)))
    end subroutine
  end subroutine

  subroutine solve_systems(op, first, last)
    type(bp_context), intent(inout) :: op
    integer(long), intent(in) :: first, last
    type(bp_array) :: inputs(4), x
    real(dp), allocatable :: work(:, :)
    integer(long) :: system, n
    integer :: i
    inputs = [(op%tensor(i), i = 1, 4)]
    x = op%output(1)
    n = x%extents(1)
    call reserve(op, work, n, 4)
    do system = first, last
      if (op%failed()) return
      do i = 1, 4
        call load(inputs(i), x, system, work(:, i))
      end do
      call eliminate(op, system, work(:, at_lower), work(:, at_diagonal), work(:, at_upper), work(:, at_b))
      call x%put((system - 1) * n + 1, work(:, at_b))
    end do
  end subroutine

  subroutine backward(op)
    type(bp_context), intent(inout) :: op
    type(bp_array) :: x
    integer(long) :: n
    x = op%saved(at_x)
    n = x%extents(1)
    call op%new_gradient(at_lower, [n - 1, x%extents(2:x%rank)])
    call op%new_gradient(at_diagonal, x%shape())
    call op%new_gradient(at_upper, [n - 1, x%extents(2:x%rank)])
    call op%new_gradient(at_b, x%shape())
    call op%parallel_for(x%size / n, grain(n), solve_adjoints)
  end subroutine

  subroutine solve_adjoints(op, first, last)
    type(bp_context), intent(inout) :: op
    integer(long), intent(in) :: first, last
    type(bp_array) :: kept(4), grads(4), upstream
    real(dp), allocatable :: work(:, :)
    integer(long) :: system, n
    integer :: i
    kept = [(op%saved(i), i = 1, 4)]
    grads = [(op%gradient(i), i = 1, 4)]
    upstream = op%upstream(1)
    n = upstream%extents(1)
    call reserve(op, work, n, 5)
    do system = first, last
      if (op%failed()) return
      do i = 1, 4
        call load(kept(i), upstream, system, work(:, i))
      end do
      associate (lower => work(:, at_lower), diagonal => work(:, at_diagonal), upper => work(:, at_upper), &
                 x => work(:, at_x), y => work(:, 5))
        call load(upstream, upstream, system, y)
        call eliminate(op, system, upper, diagonal, lower, y)
        lower(:n - 1) = -y(2:) * x(:n - 1)
        diagonal = -y * x
        upper(:n - 1) = -y(:n - 1) * x(2:)
        call grads(at_lower)%put((system - 1) * (n - 1) + 1, lower(:n - 1))
        call grads(at_diagonal)%put((system - 1) * n + 1, diagonal)
        call grads(at_upper)%put((system - 1) * (n - 1) + 1, upper(:n - 1))
        call grads(at_b)%put((system - 1) * n + 1, y)
      end associate
    end do
  end subroutine

  ! Overwrites b with the solution, and the bands with the triangular factor. Exchanging two rows gives that a second
  ! upper band, which takes the place of the eliminated lower one. Both outer bands are padded to n with a zero.
  subroutine eliminate(op, system, lower, diagonal, upper, b)
    type(bp_context), intent(inout) :: op
    integer(long), intent(in) :: system
    real(dp), intent(inout) :: lower(:), diagonal(:), upper(:), b(:)
    real(dp) :: pivot_row(4), other_row(4)
    integer(long) :: i, n
    n = size(b, kind=long)
    do i = 1, n
      if (diagonal(i) == 0 .and. lower(i) == 0) then
        call op%fail('matrix ' // bp_text(system - 1) // ' of the batch is singular: column ' // bp_text(i - 1) // &
                     ' has no pivot')
        return
      end if
      if (i == n) exit
      ! Columns i, i + 1 and i + 2, and the right-hand side.
      if (abs(lower(i)) > abs(diagonal(i))) then
        pivot_row = [lower(i), diagonal(i + 1), upper(i + 1), b(i + 1)]
        other_row = [diagonal(i), upper(i), 0.0_dp, b(i)]
      else
        pivot_row = [diagonal(i), upper(i), 0.0_dp, b(i)]
        other_row = [lower(i), diagonal(i + 1), upper(i + 1), b(i + 1)]
      end if
      other_row(2:) = other_row(2:) - other_row(1) / pivot_row(1) * pivot_row(2:)
      diagonal(i:i + 1) = [pivot_row(1), other_row(2)]
      upper(i:i + 1) = [pivot_row(2), other_row(3)]
      lower(i) = pivot_row(3)
      b(i:i + 1) = [pivot_row(4), other_row(4)]
    end do
    do i = n, 1, -1
      if (i < n) b(i) = b(i) - upper(i) * b(i + 1)
      if (i < n - 1) b(i) = b(i) - lower(i) * b(i + 2)
      b(i) = b(i) / diagonal(i)
    end do
  end subroutine

  ! Reads the vector of `array` that broadcasting gives to one system of `batch`, and pads it with zeros.
  subroutine load(array, batch, system, values)
    type(bp_array), intent(in) :: array, batch
    integer(long), intent(in) :: system
    real(dp), intent(out) :: values(:)
    integer(long) :: first, stride, rest
    integer :: dim
    first = 1
    stride = array%extents(1)
    rest = system - 1
    do dim = 2, array%rank
      if (array%extents(dim) > 1) first = first + mod(rest, batch%extents(dim)) * stride
      rest = rest / batch%extents(dim)
      stride = stride * array%extents(dim)
    end do
    call array%get(first, values(:array%extents(1)))
    values(array%extents(1) + 1:) = 0
  end subroutine

  subroutine reserve(op, work, n, vectors)
    type(bp_context), intent(inout) :: op
    real(dp), allocatable, intent(out) :: work(:, :)
    integer(long), intent(in) :: n
    integer, intent(in) :: vectors
    integer :: status
    allocate (work(n, vectors), stat=status)
    if (status /= 0) call op%fail('out of memory for a system of ' // bp_text(n) // ' equations')
  end subroutine

  pure integer(long) function grain(n)
    integer(long), intent(in) :: n
    integer(long), parameter :: equations_worth_a_thread = 2048
    grain = 1 + equations_worth_a_thread / n
  end function
end module
