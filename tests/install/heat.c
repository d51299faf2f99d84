/* The "existing routine" of docs/plugins.md: heat flows down each column, in explicit steps. */
#include <stdlib.h>
#include <string.h>

/* A global, as such code has: it links into a plugin only if it was compiled as position-independent. */
int heat_runs;

typedef struct Tape {
  int nx, cells, steps;
  double* conductivity;
  double* states;
} Tape;

Tape* heat_run(int nx, int ny, double* u, const double* conductivity, int steps) {
  const int cells = nx * ny;
  ++heat_runs;
  const size_t bytes = sizeof(double) * (size_t)cells;
  Tape* tape = malloc(sizeof *tape + bytes * (size_t)(steps + 1));
  *tape = (Tape){nx, cells, steps, (double*)(tape + 1), (double*)(tape + 1) + cells};
  memcpy(tape->conductivity, conductivity, bytes);
  for (double* before = tape->states; steps-- > 0; before += cells) {
    memcpy(before, u, bytes);
    for (int i = 0; i < cells; ++i) {
      if (i % nx > 0) u[i] += conductivity[i] * (before[i - 1] - before[i]);
    }
  }
  return tape;
}

void heat_adjoint(const Tape* tape, double* u_bar, double* conductivity_bar) {
  for (int step = tape->steps - 1; step >= 0; --step) {
    const double* before = tape->states + (size_t)step * (size_t)tape->cells;
    for (int i = 0; i < tape->cells; ++i) {
      if (i % tape->nx == 0) continue;
      conductivity_bar[i] += u_bar[i] * (before[i - 1] - before[i]);
      u_bar[i - 1] += tape->conductivity[i] * u_bar[i];
      u_bar[i] *= 1 - tape->conductivity[i];
    }
  }
}

void heat_free(Tape* tape) { free(tape); }
