#include "report/charts.hpp"

#include <algorithm>

#include "probe/text.hpp"
#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

std::string pixels(double value) { return number_text(value, 4); }

std::string figure(const std::string& svg, int width, int height, const std::string& caption) {
  return message(R"(<figure><svg role="img" aria-label=")", escaped(caption), R"(" width=")", width, R"(" height=")",
                 height, "\">", svg, "</svg><figcaption>", escaped(caption), "</figcaption></figure>");
}

std::string label(double x, double y, const char* anchor, const std::string& text, const char* fill = "currentColor") {
  return message("<text x=\"", pixels(x), "\" y=\"", pixels(y), "\" text-anchor=\"", anchor, "\" fill=\"", fill, "\">",
                 escaped(text), "</text>");
}

/// From blue through white to red; grey for what is not a number.
std::string cell_colour(double value, double scale) {
  if (!std::isfinite(value)) return "#9a9a9a";
  const double strength = scale > 0 ? std::sqrt(std::min(std::abs(value) / scale, 1.0)) : 0;
  const auto channel = [&](int negative, int positive) {
    return std::lround(std::lerp(250, value < 0 ? negative : positive, strength));
  };
  return message("rgb(", channel(67, 222), ',', channel(132, 88), ',', channel(206, 70), ')');
}

std::string heat_map(const Evidence& evidence, const Vector& values, double scale, const std::string& title) {
  constexpr double side = 216;
  const std::vector<std::string>& rows = evidence.rows;
  const std::vector<std::string>& columns = evidence.columns;
  const double width = side / static_cast<double>(columns.size());
  const double height = std::min(side / static_cast<double>(rows.size()), side / 2);
  std::string svg;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const std::size_t row = k / columns.size();
    const std::size_t column = k % columns.size();
    const double x = static_cast<double>(column) * width;
    const double y = static_cast<double>(row) * height;
    svg += message("<rect x=\"", pixels(x), "\" y=\"", pixels(y), "\" width=\"", pixels(width), "\" height=\"",
                   pixels(height), "\" fill=\"", cell_colour(values[k], scale), "\"><title>",
                   escaped(rows[row] + " by " + columns[column]), ": ", number_text(values[k], 9), "</title></rect>");
    if (width >= 54 && height >= 12) {
      svg += label(x + width / 2, y + height / 2 + 4, "middle", number_text(values[k], width >= 72 ? 4 : 2), "#111");
    }
  }
  return figure(svg, static_cast<int>(side), static_cast<int>(std::ceil(height * static_cast<double>(rows.size()))),
                message(title, " (full colour at ±", number_text(scale, 2), ')'));
}

/// A logarithmic axis over whole decades.
struct Axis {
  double low = infinity;
  double high = -infinity;
  double from;
  double to;

  void include(double value) {
    if (!(value > 0) || std::isinf(value)) return;
    low = std::min(low, std::floor(std::log10(value)));
    high = std::max({high, std::ceil(std::log10(value)), low + 1});
  }
  double at(double value) const { return std::lerp(from, to, (std::max(std::log10(value), low) - low) / (high - low)); }
  Vector ticks() const {
    Vector all;
    const int stride = static_cast<int>(std::ceil((high - low) / 5));
    for (int decade = static_cast<int>(high); decade >= low; decade -= stride) all.push_back(std::pow(10.0, decade));
    return all;
  }
};

}  // namespace

std::string heat_maps(const Evidence& evidence) {
  const Vector& backward = evidence.backward;
  const Vector& numeric = evidence.numeric;
  Vector difference(backward.size());
  std::ranges::transform(backward, numeric, difference.begin(), std::minus<>());
  const double scale = std::max(largest_of(backward), largest_of(numeric));
  return heat_map(evidence, backward, scale, "Backward") + heat_map(evidence, numeric, scale, "Finite differences") +
         heat_map(evidence, difference, largest_of(difference), "Backward minus differences");
}

std::string step_chart(const Evidence& evidence, const Entry& entry) {
  constexpr int width = 330;
  constexpr int height = 216;
  const Vector& steps = evidence.steps;
  const Vector& differences = evidence.differences;
  struct Curve {
    double target;
    const char* colour;
    const char* name;
  };
  const std::array<Curve, 2> curves{
      {{entry.backward, "#de5846", "from the backward"}, {entry.numeric, "#4384ce", "from the estimate"}}};
  Axis across{.from = 46, .to = width - 16};
  Axis up{.from = height - 20, .to = 22};
  for (std::size_t k = 0; k < steps.size(); ++k) {
    across.include(steps[k]);
    for (const Curve& curve : curves) up.include(std::abs(differences[k] - curve.target));
  }
  if (up.low > up.high || across.low > across.high) return "";

  std::string svg;
  const auto grid_line = [&](double x1, double y1, double x2, double y2) {
    svg += message(R"(<path class="grid" d="M)", pixels(x1), ' ', pixels(y1), 'L', pixels(x2), ' ', pixels(y2), "\"/>");
  };
  for (const double tick : across.ticks()) {
    grid_line(across.at(tick), up.from, across.at(tick), up.to);
    svg += label(across.at(tick), height - 4, "middle", number_text(tick, 1));
  }
  for (const double tick : up.ticks()) {
    grid_line(across.from, up.at(tick), across.to, up.at(tick));
    svg += label(across.from - 5, up.at(tick) + 4, "end", number_text(tick, 1));
  }
  for (const Curve& curve : curves) {
    if (!std::isfinite(curve.target)) continue;
    svg += message(R"(<polyline fill="none" stroke-width="2" stroke=")", curve.colour, "\" points=\"");
    for (std::size_t k = 0; k < steps.size(); ++k) {
      if (std::isfinite(differences[k]))
        svg += pixels(across.at(steps[k])) + ',' + pixels(up.at(std::abs(differences[k] - curve.target))) + ' ';
    }
    const bool first = &curve == curves.data();
    svg += "\"/>" + label(first ? across.from : across.to, 12, first ? "start" : "end", curve.name, curve.colour);
  }
  return figure(svg, width, height, "Distance of the central difference, by step size");
}

}  // namespace backplane::gradcheck
