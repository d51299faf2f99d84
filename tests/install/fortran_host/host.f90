! Asks the core for its table at a level that it has, and at one that it lacks.
program host
  use, intrinsic :: iso_c_binding, only: c_associated, c_int32_t, c_ptr
  implicit none

  interface
    type(c_ptr) function bp_host_api(level) bind(c)
      import :: c_int32_t, c_ptr
      integer(c_int32_t), value :: level
    end function
  end interface

  print *, c_associated(bp_host_api(1)), c_associated(bp_host_api(9999))
end program
