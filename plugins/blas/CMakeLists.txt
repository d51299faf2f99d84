# -DBLA_VENDOR=... chooses among several BLAS libraries.
find_package(BLAS QUIET)
if(BLAS_FOUND)
  backplane_add_plugin(blas_matmul matmul.cpp blas_gemm.cpp LINK BLAS::BLAS)
endif()
