// Runs GPT-2 from its published folder: writes text, and fine-tunes with low-rank adapters. Start at model.hpp.
#include <backplane/random.hpp>
#include <cstdio>

#include "command_line.hpp"
#include "files.hpp"
#include "fine_tune.hpp"
#include "generate.hpp"
#include "score.hpp"

namespace {

constexpr auto how_to_get_the_folder = R"(The folder needs four files from https://huggingface.co/openai-community/gpt2
(550 MB), or from https://huggingface.co/distilbert/distilgpt2 (350 MB):

  pip install huggingface_hub
  hf download openai-community/gpt2 config.json model.safetensors vocab.json merges.txt --local-dir gpt2)";

struct Arguments {
  std::string folder;
  std::string text;
  std::string adapters;
  std::string output;
  uint64_t seed = 1;
  bool float64 = false;
  GenerateOptions generation;
  AdapterOptions new_adapters;
  FineTuneOptions training;
};

Tokenizer open_tokenizer(const std::filesystem::path& folder) {
  bp::require(std::filesystem::is_directory(folder), folder.string(), ": no such folder\n\n", how_to_get_the_folder);
  for (const char* name : {"config.json", "model.safetensors", "vocab.json", "merges.txt"}) {
    bp::require(std::filesystem::exists(folder / name), folder.string(), ": lacks ", name, "\n\n",
                how_to_get_the_folder);
  }
  return Tokenizer(folder);
}

Gpt2 open_model(const std::filesystem::path& folder, const Tokenizer& tokenizer) {
  Gpt2 model = Gpt2::from_pretrained(folder);
  bp::require(tokenizer.size() <= model.config.vocab_size, folder.string(), ": vocab.json has ", tokenizer.size(),
              " tokens, but the model only ", model.config.vocab_size);
  return model;
}

std::vector<int64_t> read_tokens(const std::string& path, const Tokenizer& tokenizer, std::size_t at_least) {
  const std::string text = read_text(path);
  try {
    std::vector<int64_t> tokens = tokenizer.encode(text);
    bp::require(tokens.size() >= at_least, "needs at least ", at_least, " tokens, but has ", tokens.size());
    return tokens;
  } catch (const bp::Error& error) {
    bp::fail(error.kind(), path, ": ", error.what());
  }
}

void run_generate(const Arguments& arguments, const Tokenizer& tokenizer) {
  Gpt2 model = open_model(arguments.folder, tokenizer);
  if (!arguments.adapters.empty()) load_adapters(model, arguments.adapters);
  bp::manual_seed(arguments.seed);
  generate(model, tokenizer, arguments.generation, std::cout);
}

void run_train(const Arguments& arguments, const Tokenizer& tokenizer) {
  require_place_for_adapters(arguments.output);
  const bp::Tensor tokens = bp::tensor(read_tokens(arguments.text, tokenizer, 2));
  Gpt2 model = open_model(arguments.folder, tokenizer);
  bp::manual_seed(arguments.seed);
  const Adapters adapters = arguments.adapters.empty() ? add_adapters(model, arguments.new_adapters)
                                                       : load_adapters(model, arguments.adapters);
  bp::Generator windows(~arguments.seed);
  fine_tune(model, adapters, tokens, arguments.training, windows);
  save_adapters(adapters, arguments.output);
}

void run_score(const Arguments& arguments, const Tokenizer& tokenizer) {
  const bp::Tensor tokens = bp::tensor(read_tokens(arguments.text, tokenizer, 2));
  Gpt2 model = open_model(arguments.folder, tokenizer);
  if (!arguments.adapters.empty()) load_adapters(model, arguments.adapters);
  if (arguments.float64) model.to(bp::float64);
  if (!arguments.output.empty()) save_logits_and_gradients(model, tokens, arguments.output);
  const double loss = mean_loss(model, tokens);
  std::printf("loss %.5f  perplexity %.2f\n", loss, std::exp(loss));
}

void run_tokenize(const Arguments& arguments, const Tokenizer& tokenizer) {
  for (const int64_t id : read_tokens(arguments.text, tokenizer, 0)) std::cout << id << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Runs GPT-2 from its published folder.");
  app.footer(how_to_get_the_folder);
  app.option_defaults()->always_capture_default();
  app.require_subcommand(1);
  const auto add_command = [&](const char* name, const char* description, auto run) {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_option("folder", arguments.folder, "The model's folder")->required();
    return command->callback([&arguments, run] { run(arguments, open_tokenizer(arguments.folder)); });
  };
  CLI::App* writer = add_command("generate", "Continues a prompt", run_generate);
  CLI::App* trainer = add_command("train", "Fine-tunes low-rank adapters on a text", run_train);
  CLI::App* scorer = add_command("score", "Prints the loss and the perplexity of a text", run_score);
  CLI::App* splitter = add_command("tokenize", "Prints the ids of a text's tokens", run_tokenize);
  for (CLI::App* command : {trainer, scorer, splitter}) {
    command->add_option("text", arguments.text, "A file in UTF-8")->required();
  }
  for (CLI::App* command : {writer, trainer, scorer}) {
    command->add_option("--adapters", arguments.adapters, "A file that train wrote, to add to the model");
  }
  const CLI::Validator positive = CLI::PositiveNumber;
  const CLI::Validator not_negative = CLI::NonNegativeNumber;

  GenerateOptions& generation = arguments.generation;
  writer->add_option("--prompt", generation.prompt, "How the text starts");
  writer->add_option("--tokens", generation.max_new_tokens, "The most tokens to add")->check(not_negative);
  writer->add_option("--temperature", generation.temperature, "Above 0, tokens are sampled")->check(not_negative);
  writer->add_option("--top-k", generation.top_k, "Samples among the k likeliest; 0 means all")->check(not_negative);
  writer->add_option("--seed", arguments.seed, "For sampling");

  AdapterOptions& fresh = arguments.new_adapters;
  FineTuneOptions& training = arguments.training;
  trainer->add_option("--output", arguments.output, "The file for the adapters")->required();
  trainer->add_option("--rank", fresh.rank, "Of each adapter")->check(positive)->excludes("--adapters");
  trainer->add_option("--alpha", fresh.alpha, "Adapters are scaled by alpha / rank")
      ->check(positive)
      ->excludes("--adapters");
  trainer->add_option("--targets", fresh.targets, "The layers that get adapters, with commas between them")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"c_attn", "c_proj", "c_fc"}))
      ->excludes("--adapters");
  trainer->add_option("--steps", training.steps, "Steps of AdamW")->check(positive);
  trainer->add_option("--batch-size", training.batch_size, "Windows of the text in a step")->check(positive);
  trainer->add_option("--length", training.length, "The most tokens in a window")->check(positive);
  trainer->add_option("--learning-rate", training.learning_rate, "Constant")->check(positive);
  trainer->add_flag_callback(
      "--no-dropout", [&] { training.dropout = false; }, "Leaves out config.json's dropout");
  trainer->add_option("--seed", arguments.seed, "For the adapters, the windows and dropout");

  scorer->add_option("--save", arguments.output, "A safetensors file for the logits and the gradients of the loss");
  scorer->add_flag("--float64", arguments.float64, "Computes in float64, to tell rounding from a fault");
  // Parsing runs the command.
  return run_example(app, argc, argv, [] {});
}
