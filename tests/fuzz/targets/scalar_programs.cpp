// Scalar programs, through every driver of ad. Tensors give the derivatives that all of them must agree with.
#include <backplane/autograd.hpp>

#include "ad/random_statements.hpp"
#include "fuzz/choices.hpp"
#include "fuzz/target.hpp"

namespace backplane::fuzz {
namespace {

using Numbers = std::vector<double>;

/// Its variables start as the inputs and one constant, and end as the results.
struct ScalarProgram {
  explicit ScalarProgram(Choices choices) : x(1 + choices.below(5)) {
    for (double& each : x) each = (choices.byte() - 100) / 64.0;
    auto next = [&] { return choices.byte(); };
    while (!choices.exhausted() && statements.size() < 16) statements.push_back(scalar_code::random_statement(next));
  }

  template <class T>
  static std::vector<T> start(std::span<const T> at, const T& constant = 0.7) {
    std::vector<T> variables(at.begin(), at.end());
    variables.push_back(constant);
    return variables;
  }

  template <class T>
  std::vector<T> results(std::span<const T> at) const {
    std::vector<T> variables = start(at);
    for (const scalar_code::Statement& statement : statements) run_statement(statement, std::span(variables));
    return variables;
  }

  template <class T>
  static T total(std::span<const T> variables) {
    T sum = variables[0];
    for (const T& each : variables.subspan(1)) sum += each;
    return sum;
  }

  /// Tensors round in other ways, so near a tie or a zero they may rightly take another side of a kink.
  bool avoids_kinks() const {
    std::vector<ad::Dual<>> variables(x.begin(), x.end());
    variables.emplace_back(0.7);
    return std::ranges::all_of(statements, [&](const scalar_code::Statement& statement) {
      const std::size_t a = statement.a % variables.size();
      const std::size_t b = statement.b % variables.size();
      const bool is_near_kink =
          ad::value(abs(variables[a])) < 1e-6 || (a != b && ad::value(abs(variables[a] - variables[b])) < 1e-6);
      run_statement(statement, std::span(variables));
      return !is_near_kink;
    });
  }

  Numbers x;
  std::vector<scalar_code::Statement> statements;
};

bool is_near(const Numbers& got, const Numbers& want) {
  double scale = 1;
  for (const double each : want) scale = std::max(scale, std::abs(each));
  return std::ranges::equal(got, want, [&](double a, double b) { return std::abs(a - b) <= 1e-9 * scale; });
}

void expect_near(std::string_view what, const Numbers& got, const Numbers& want) {
  expect(is_near(got, want), what, " gives ", got, ", not ", want);
}

/// The gradient and the sums of the Hessian's rows, if every statement's result has this relative error.
std::pair<Numbers, Numbers> derivatives_with_error(const ScalarProgram& program, double error) {
  const auto f = [&]<class T>(std::span<const T> at) {
    std::vector<T> variables = ScalarProgram::start(at);
    for (const scalar_code::Statement& statement : program.statements) {
      run_statement(statement, std::span(variables));
      variables[statement.target % variables.size()] *= 1 + error;
    }
    return ScalarProgram::total<T>(variables);
  };
  Numbers gradient(program.x.size());
  Numbers curvature(program.x.size());
  ad::gradient(f, program.x, gradient);
  ad::hvp(f, program.x, Numbers(program.x.size(), 1), curvature);
  return {gradient, curvature};
}

/// A chaotic program amplifies rounding, so that two right ways to compute it give different derivatives.
bool is_well_conditioned(const ScalarProgram& program) {
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  const auto [gradient, curvature] = derivatives_with_error(program, epsilon);
  const auto [moved_gradient, moved_curvature] = derivatives_with_error(program, 64 * epsilon);
  return is_near(moved_gradient, gradient) && is_near(moved_curvature, curvature);
}

Numbers dense(const ad::SparseMatrix<>& matrix) {
  Numbers entries;
  for (int64_t row = 0; row < matrix.row_count; ++row) {
    for (int64_t column = 0; column < matrix.column_count; ++column) entries.push_back(matrix(row, column));
  }
  return entries;
}

Numbers row_sums(const Numbers& matrix, int64_t columns) {
  return sum(reshape(tensor(matrix), {-1, columns}), 1).to_vector();
}

/// Returns the gradient of the sum of the results.
Numbers compare_first_order(const ScalarProgram& program) {
  const Numbers& x = program.x;
  const auto g = [&]<class T>(std::span<const T> at, std::span<T> y) {
    std::ranges::copy(program.results(at), y.begin());
  };
  Numbers y(x.size() + 1);
  Numbers jacobian(y.size() * x.size());
  ad::jacobian(g, x, y, jacobian);
  expect_near("sparse_jacobian", dense(ad::sparse_jacobian(g, x, y)), jacobian);

  Numbers tangents(y.size());
  ad::jvp(g, x, Numbers(x.size(), 1), y, tangents);
  expect_near("jvp", tangents, row_sums(jacobian, std::ssize(x)));

  Numbers gradient(x.size());
  ad::vjp(g, x, Numbers(y.size(), 1), y, gradient);
  expect_near("vjp", gradient, sum(reshape(tensor(jacobian), {-1, std::ssize(x)}), 0).to_vector());

  Numbers from_checkpoints(x.size());
  ad::checkpointed_gradient(
      []<class T>(std::span<const T> at) { return ScalarProgram::start(at); },
      [&](int64_t i, auto /*at*/, auto state) { run_statement(program.statements[i], state); },
      []<class T>(std::span<const T> /*at*/, auto state) { return ScalarProgram::total<T>(state); },
      std::ssize(program.statements), x, from_checkpoints, {.memory_bytes = std::size_t{512} << x.size()});
  expect_near("checkpointed_gradient", from_checkpoints, gradient);
  return gradient;
}

/// Returns the sums of the Hessian's rows.
Numbers compare_second_order(const ScalarProgram& program, const Numbers& gradient) {
  const Numbers& x = program.x;
  const auto f = [&]<class T>(std::span<const T> at) { return ScalarProgram::total<T>(program.results(at)); };
  Numbers got(x.size());
  ad::gradient(f, x, got);
  expect_near("gradient", got, gradient);

  Numbers hessian(x.size() * x.size());
  ad::hessian(f, x, hessian);
  expect_near("sparse_hessian", dense(ad::sparse_hessian(f, x, got)), hessian);
  ad::hvp(f, x, Numbers(x.size(), 1), got);
  expect_near("hvp", got, row_sums(hessian, std::ssize(x)));
  return got;
}

bool run_scalar_program(std::string_view input) {
  const ScalarProgram program((Choices(input)));
  const Tensor x = tensor(program.x).requires_grad(true);
  const std::vector<Tensor> inputs = unbind(x);
  // Rounding grows with the values, of which a square may feed itself.
  std::vector<Tensor> variables = ScalarProgram::start<Tensor>(inputs, scalar(0.7));
  for (const scalar_code::Statement& statement : program.statements) {
    run_statement(statement, std::span(variables));
    if (std::abs(variables[statement.target % variables.size()].item()) > 10) return false;
  }

  const Numbers gradient = compare_first_order(program);
  const Numbers curvature = compare_second_order(program, gradient);
  if (!program.avoids_kinks() || !is_well_conditioned(program)) return false;
  // The last term keeps both derivatives defined where the program forgets its inputs.
  const Tensor slopes = grad(ScalarProgram::total<Tensor>(variables) + 0 * sum(x * x), x, {.create_graph = true});
  expect_near("the gradient", gradient, slopes.to_vector());
  expect_near("the Hessian", curvature, grad(sum(slopes), x).to_vector());
  return true;
}

std::vector<std::string> scalar_seeds() {
  std::vector<std::string> seeds = random_seeds(200, 70);
  // It ends in fifteen steps of x -= sin(x * x), which are chaotic.
  seeds.push_back("\xcd\x2d\x69\x6e" + std::string(68, '\xca'));
  return seeds;
}

}  // namespace

const Target scalar_programs{"scalar_programs", run_scalar_program, scalar_seeds};

}  // namespace backplane::fuzz
