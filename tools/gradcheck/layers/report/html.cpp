#include "report/charts.hpp"
#include "report/files.hpp"
#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

// The page has no script and loads nothing, and its policy forbids both.
constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>gradcheck</title><style>
:root { color-scheme: light dark; --line: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1120px; margin: 2em auto; padding: 0 1em; }
h2 { font-size: 1.15em; margin: 0 0 .5em; } h2 small, figcaption, .skipped { color: #808080; font-weight: normal; }
section { border: 1px solid var(--line); border-radius: 6px; padding: 1em; margin: 1em 0; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8881; padding: .7em; margin: .5em 0; } p { margin: .5em 0; white-space: pre-line; }
.figures { display: flex; flex-wrap: wrap; gap: 20px; align-items: flex-end; } figure { margin: .5em 0; }
figcaption { font-size: 12px; width: 0; min-width: 100%; min-height: 3em; } svg { font-size: 11px; } rect, .grid { stroke: var(--line); }
table { border-collapse: collapse; width: 100%; } td, th { text-align: left; padding: .2em .8em .2em 0; border-top: 1px solid var(--line); }
.pass { color: #2e8b57; } .fail { color: #d6402f; } .undecided, .warning, .known { color: #b8860b; }
</style></head><body>
)";

std::string finding_html(const OperatorResult& result, const OperatorFinding& finding, std::string_view label) {
  const Fault& fault = finding.fault;
  std::string details;
  for (const std::string& line : fault.details) details += line + '\n';
  std::string html = message("<h2><span class=\"", label, "\">", escaped(result.name), "</span> <small>", label, ": ",
                             escaped(finding_title(finding)), "</small></h2><p>", escaped(fault.message),
                             fault.pattern ? '\n' + escaped(fault.pattern->explanation) : "", "</p><pre>",
                             escaped(details + finding_commands(finding)), "</pre>");
  if (fault.entry && !fault.evidence.rows.empty()) {
    html += "<div class=\"figures\">" + heat_maps(fault.evidence) + step_chart(fault.evidence, *fault.entry) +
            "</div><figcaption>Rows are outputs and columns are input elements; point at a cell for its "
            "value.</figcaption>";
  }
  return html + "<p>" + escaped(what_to_look_for(fault)) + "</p>";
}

}  // namespace

std::string html_report(const std::vector<OperatorResult>& results, uint64_t seed) {
  std::string failures;
  // Warnings and known findings come after all that fail the run.
  std::string others;
  std::string table;
  for (const OperatorResult& result : results) {
    const std::string anchor = message("op", &result - results.data());
    std::string id = " id=\"" + anchor + '"';
    const auto add_section = [&](const OperatorFinding& finding, std::string_view label) {
      (label == "fail" ? failures : others) +=
          message("<section", std::exchange(id, ""), '>', finding_html(result, finding, label), "</section>\n");
    };
    for (const OperatorFinding& finding : result.findings) add_section(finding, finding.is_known ? "known" : "fail");
    for (const OperatorFinding& warning : result.warnings) add_section(warning, warning.is_known ? "known" : "warning");
    std::string notes;
    for (const std::string& note : result.summary.notes)
      notes += result.summary.verdict == Verdict::skipped ? "" : "<p>" + escaped(note) + "</p>";
    const std::string name =
        !id.empty() ? escaped(result.name) : message("<a href=\"#", anchor, "\">", escaped(result.name), "</a>");
    const std::string_view verdict = to_string(result.summary.verdict);
    table +=
        message("<tr><td>", name, "</td><td class=\"", result.is_known ? "known" : verdict, "\">", verdict,
                result.is_known ? ", known" : "", "</td><td>", escaped(result_summary(result)), notes, "</td></tr>\n");
  }
  return message(page_head, "<h1>gradcheck</h1><p>", totals_text(results), ", with seed ", seed, ".</p>\n", failures,
                 others, "<table><tr><th>Operator</th><th>Verdict</th><th>Checked</th></tr>\n", table,
                 "</table></body></html>\n");
}

}  // namespace backplane::gradcheck
