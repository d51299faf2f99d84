backplane_add_plugin(blas_matmul matmul.cpp blas_gemm.cpp LINK backplane_blas)
