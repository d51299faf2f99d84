// Shows which threads run an operator's loops.
#include <unistd.h>

#include <backplane/core.hpp>
#include <backplane/plugin.hpp>

namespace bp = backplane;

struct Team : bp::Function<Team> {
  static constexpr auto signature = "team(int size) -> const Tensor";
  static constexpr auto description = "The system's id of the thread that ran each step of a parallel loop";

  static bp::Tensor forward(bp::Context&, int64_t size) {
    bp::Tensor ids = bp::empty({size}, bp::int64);
    auto* id = ids.mutable_data<int64_t>();
    bp::parallel_for(size, 1, [&](int64_t begin, int64_t end) { std::fill(id + begin, id + end, gettid()); });
    return ids;
  }
};

BACKPLANE_PLUGIN(plugin) { plugin.add<Team>(); }
