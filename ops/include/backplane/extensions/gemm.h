/* "gemm/1": a matrix product on raw memory, which an override of matmul may offer as an operator's extension.
 *
 * The products inside the standard operators and their backwards then come here. Without it they are calls of the
 * operator, which cost three tensors and a pass over the result each. The rules at the head of abi.h hold here too.
 */
#ifndef BACKPLANE_EXTENSIONS_GEMM_H
#define BACKPLANE_EXTENSIONS_GEMM_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this header is C. */
#include <backplane/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BP_GEMM_EXTENSION "gemm/1"

/* Element (i, j) is data[i * row_stride + j * column_stride]. Strides count elements, and may be 0 or negative. */
typedef struct bp_gemm_operand {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
} bp_gemm_operand;

/* c = alpha a b + beta c. If beta is 0, c is not initialised and must not be read. */
typedef struct bp_gemm_call {
  uint32_t struct_size;
  bp_dtype dtype; /* of all three matrices: BP_FLOAT32 or BP_FLOAT64 today, so decline any other */
  int64_t rows;   /* the three sizes are at least 1 */
  int64_t columns;
  int64_t depth;
  double alpha;
  double beta;
  bp_gemm_operand a; /* rows by depth */
  bp_gemm_operand b; /* depth by columns */
  /* Element (i, j) is c[i * c_row_stride + j]. No two share memory, and none is an element of a or b. */
  void* c;
  int64_t c_row_stride;
} bp_gemm_call;

typedef struct bp_gemm_extension {
  uint32_t struct_size;
  void* user; /* passed to `multiply` */
  /* Computes the product and sets *done, which starts as 0, to 1. To decline, leave c and *done as they are: the
   * product then goes to the matmul that this one replaced. On failure c may hold anything.
   *
   * `call` and its memory are borrowed until this returns. It runs on several threads at once, also inside
   * parallel_for, and must leave the floating-point mode alone. */
  bp_status (*multiply)(void* user, const bp_gemm_call* call, int32_t* done);
} bp_gemm_extension;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
