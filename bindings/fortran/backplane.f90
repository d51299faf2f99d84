! Operators for backplane. A plugin uses this module, and defines
!
!   type(c_ptr) function backplane_plugin() bind(C)
!     backplane_plugin = bp_plugin_of(register)
!   end function
!
! where `register` is a subroutine without arguments that calls bp_add_operator.
module backplane
  use backplane_abi, declared_backplane_plugin => backplane_plugin
  use backplane_arrays
  use backplane_contexts
  implicit none
  private :: declared_backplane_plugin, registration, routines, descriptor, register_operators, registrar, status
  private :: init, run_forward, run_backward

  abstract interface
    subroutine registration()
    end subroutine
  end interface

  type :: routines
    procedure(bp_routine), pointer, nopass :: forward, backward
    integer(c_int32_t) :: result_count
  end type

  type(bp_plugin), target :: descriptor
  procedure(registration), pointer :: register_operators
  type(c_ptr) :: registrar
  integer(c_int32_t) :: status

contains

  ! This layer needs only ABI level 1. A plugin that calls later functions of bp_table gives their `level`.
  type(c_ptr) function bp_plugin_of(register, level)
    procedure(registration) :: register
    integer, intent(in), optional :: level
    register_operators => register
    descriptor = bp_plugin(int(c_sizeof(descriptor), c_int32_t), 1, c_funloc(init))
    if (present(level)) descriptor%abi_level = level
    bp_plugin_of = c_loc(descriptor)
  end function

  integer(c_int32_t) function init(api, host_registrar) bind(C, name='')
    type(c_ptr), value :: api, host_registrar
    call c_f_pointer(api, bp_table)
    registrar = host_registrar
    status = BP_OK
    call register_operators()
    init = status
  end function

  ! The signature is as in abi.h. Tensors arrive in one of `dtypes`, by default both floating ones. `broadcasts`,
  ! `thread_safe` and `contract_checks` stand for the BP_OPERATOR_* flags: a routine with saved variables or common
  ! blocks is not thread-safe. The backward is first-order. A failure here fails the load.
  subroutine bp_add_operator(signature, forward, backward, description, dtypes, broadcasts, thread_safe, &
                             contract_checks)
    character(*), intent(in) :: signature
    procedure(bp_routine) :: forward
    procedure(bp_routine), optional :: backward
    character(*), intent(in), optional :: description
    integer(c_int32_t), intent(in), optional :: dtypes
    logical, intent(in), optional :: broadcasts, thread_safe, contract_checks
    procedure(bp_api_define_operator), pointer :: define_operator
    procedure(bp_api_operator_info), pointer :: operator_info
    procedure(bp_api_register_operator), pointer :: register_operator
    character(:, c_char), allocatable, target :: c_signature, c_description
    type(bp_operator_def), target :: def
    type(bp_operator_info), pointer :: info
    type(routines), pointer :: kept
    type(c_ptr) :: defined
    if (status /= BP_OK) return

    allocate (kept) ! lives as long as the operator: for ever
    kept%forward => forward
    c_signature = signature // c_null_char
    def = bp_operator_def(int(c_sizeof(def), c_int32_t), 0, c_loc(c_signature), c_null_ptr, c_loc(kept), &
                          c_funloc(run_forward), c_null_funptr, c_null_funptr, 0)
    if (present(backward)) then
      kept%backward => backward
      def%backward = c_funloc(run_backward)
    end if
    if (present(description)) then
      c_description = description // c_null_char
      def%description = c_loc(c_description)
    end if
    if (present(dtypes)) def%dtypes = dtypes
    if (present(broadcasts)) def%flags = ior(def%flags, merge(BP_OPERATOR_BROADCASTS, 0, broadcasts))
    if (present(thread_safe)) def%flags = ior(def%flags, merge(0, BP_OPERATOR_NOT_THREAD_SAFE, thread_safe))
    if (present(contract_checks) .and. bp_table%level >= 2) then
      def%flags = ior(def%flags, merge(0, BP_OPERATOR_NO_CONTRACT_CHECKS, contract_checks))
    end if

    call c_f_procpointer(bp_table%define_operator, define_operator)
    call c_f_procpointer(bp_table%operator_info, operator_info)
    call c_f_procpointer(bp_table%register_operator, register_operator)
    defined = define_operator(c_loc(def))
    status = BP_FAILED
    if (.not. c_associated(defined)) return
    call c_f_pointer(operator_info(defined), info)
    kept%result_count = info%result_count
    status = register_operator(registrar, defined)
  end subroutine

  recursive integer(c_int32_t) function run_forward(user, raw, outputs) bind(C, name='')
    type(c_ptr), value :: user, raw, outputs
    type(routines), pointer :: kept
    call c_f_pointer(user, kept)
    run_forward = bp_run(kept%forward, raw, outputs, kept%result_count)
  end function

  recursive integer(c_int32_t) function run_backward(user, raw, grads) bind(C, name='')
    type(c_ptr), value :: user, raw, grads
    type(routines), pointer :: kept
    type(bp_call), pointer :: described
    call c_f_pointer(user, kept)
    call c_f_pointer(raw, described)
    run_backward = bp_run(kept%backward, raw, grads, described%input_count)
  end function
end module
