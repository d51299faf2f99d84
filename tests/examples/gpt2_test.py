import json
import random
import re
import subprocess
import unittest

import numpy as np

import tiny_gpt2 as tiny
from example import ExampleTest, command

TEXT = "the café's theme, 42 °C"
PEFT_PREFIX = "base_model.model.transformer."


class Gpt2Test(ExampleTest):
    def setUp(self):
        super().setUp()
        self.use_vocabulary([(b"t", b"h"), (b"th", b"e"), (b" ", b"the"), (b"\xc3", b"\xa9")])
        # Three rows of padding, which are no tokens.
        self.weights = tiny.random_weights(len(self.vocabulary.tokens) + 3)
        self.write_config()
        self.write_weights(self.weights)
        self.text = self.folder / "text.txt"
        self.text.write_text(TEXT, encoding="utf-8")
        self.ids = self.vocabulary.encode_word(TEXT)
        self.adapters = self.folder / "adapters.safetensors"

    def use_vocabulary(self, merges):
        self.vocabulary = tiny.Vocabulary(merges)
        self.vocabulary.write(self.folder)

    def write_config(self, **changes):
        config = tiny.CONFIG | {"vocab_size": len(self.weights["wte.weight"]), "n_inner": None} | changes
        (self.folder / "config.json").write_text(json.dumps(config))

    def write_weights(self, tensors):
        tiny.save_safetensors(self.folder / "model.safetensors", tensors)

    def gpt2(self, subcommand, *args, status=0):
        return self.run_example("gpt2", subcommand, self.folder, *args, status=status)

    def generate(self, prompt, *args):
        """In bytes, since random weights write no UTF-8."""
        words = command("gpt2", "generate", self.folder, "--prompt", prompt, *args)
        return subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout.removesuffix(b"\n")

    def score(self, *args):
        path = self.folder / "results.safetensors"
        self.gpt2("score", self.text, "--save", path, *args)
        return tiny.load_safetensors(path)

    def train(self, *args):
        report = self.gpt2("train", self.text, "--output", self.adapters, *args).stderr
        return [float(loss) for loss in re.findall(r"loss (\S+)", report)]

    def with_adapters(self):
        saved = tiny.load_safetensors(self.adapters)
        self.assertTrue(all(name.startswith(PEFT_PREFIX) for name in saved))
        return self.weights | {name.removeprefix(PEFT_PREFIX): array for name, array in saved.items()}

    def assert_agrees_with_numpy(self, weights, *args, scaling=0):
        exact, rounded = self.score("--float64", *args), self.score(*args)
        self.assertEqual(list(exact["ids"]), self.ids)
        np.testing.assert_allclose(exact["logits"], tiny.logits(weights, self.ids[:-1], scaling), atol=1e-10)
        self.assertAlmostEqual(exact["loss"], tiny.loss(weights, self.ids, scaling), 10)
        draw = np.random.default_rng(2)
        for name, array in weights.items():
            direction = draw.normal(size=array.shape)
            slope = tiny.loss(weights | {name: array + 1e-20j * direction}, self.ids, scaling).imag / 1e-20
            self.assertAlmostEqual(np.sum(exact["grad." + name] * direction), slope, 9, name)
        for name, array in exact.items():
            np.testing.assert_allclose(rounded[name], array, atol=1e-4 * np.abs(array).max(), err_msg=name)


class Tokens(Gpt2Test):
    def tokenize(self, text):
        self.text.write_bytes(text.encode())
        return [int(line) for line in self.gpt2("tokenize", self.text).stdout.split()]

    def test_text_is_split_into_words_by_unicode_classes(self):
        words = (
            "It|'s| we|'ll| I|'|M|'d| |\t|x|  | 42|nd| ٣²|+=| Ünï|\u0301|code|\n|\n|日本語|。|я| 🙂!|\u00a0|a|\u3000"
            "|\u2003|b|\x85|\x0b|c| \u180e\x1f\0#|z| \r\n "
        ).split("|")
        # Whole words are tokens, so a wrong cut shows. So does a missing one: the first merges reach across each cut.
        encoded = [word.encode() for word in words]
        across = [(left[-1:], right[:1]) for left, right in zip(encoded, encoded[1:])]
        within = [(word[:i], word[i:][:1]) for word in encoded for i in range(1, len(word))]
        self.use_vocabulary(list(dict.fromkeys(across + within)))
        self.assertEqual(self.tokenize("".join(words)), [i for w in words for i in self.vocabulary.encode_word(w)])

    def test_merges_go_by_rank_and_then_from_the_left(self):
        draw = random.Random(1)
        made, merges = [b"#", b"+", b"-"], []
        while len(merges) < 30:
            pair = draw.choice(made[:9]), draw.choice(made[:9])
            if b"".join(pair) not in made:
                made.append(b"".join(pair))
                merges.append(pair)
        self.use_vocabulary(merges)
        words = ["".join(draw.choices("##+-", k=length)) for length in range(40)] + ["#" * 33]
        end = len(self.vocabulary.tokens) - 1
        expected = [i for word in words for i in [*self.vocabulary.encode_word(word), end]]
        self.assertEqual(self.tokenize(tiny.END.join(words) + tiny.END), expected)


class Model(Gpt2Test):
    def test_logits_and_gradients_are_numpys(self):
        self.assert_agrees_with_numpy(self.weights)

    def test_an_untied_head_is_a_parameter_of_its_own(self):
        weights = self.weights | {"lm_head.weight": self.weights["wte.weight"][::-1]}
        self.write_config(tie_word_embeddings=False)
        self.write_weights(weights)
        self.assert_agrees_with_numpy(weights)

    def test_a_file_may_have_a_prefix_masks_a_copy_of_the_head_and_half_precision(self):
        half = {name: array.astype("f2") for name, array in self.weights.items()}
        masks = {"h.1.attn.bias": np.tri(24, dtype="u1")[None, None], "h.1.attn.masked_bias": np.array(-1e4)}
        body = {"transformer." + name: array for name, array in (half | masks).items()}
        self.write_weights(body | {"lm_head.weight": half["wte.weight"]})
        self.assert_agrees_with_numpy(half)

    def test_a_long_text_is_scored_in_windows(self):
        self.text.write_text(TEXT + "." * 12, encoding="utf-8")
        ids = self.ids + self.vocabulary.encode_word("." * 12)
        total = 24 * tiny.loss(self.weights, ids[:25]) + (len(ids) - 25) * tiny.loss(self.weights, ids[24:])
        self.assertAlmostEqual(float(self.gpt2("score", self.text).stdout.split()[1]), total / (len(ids) - 1), 4)


class Generation(Gpt2Test):
    def next_logits(self, ids):
        return tiny.logits(self.weights, ids)[-1, : len(self.vocabulary.tokens)]

    def test_greedy_text_with_the_cache_is_that_of_whole_passes(self):
        # A head of its own, since a tied random one mostly repeats the last token. Its padding would win if it could.
        self.weights["lm_head.weight"] = tiny.random_weights(len(self.weights["wte.weight"]), 2)["wte.weight"]
        self.weights["lm_head.weight"][-3:] *= 100
        self.write_config(tie_word_embeddings=False)
        self.write_weights(self.weights)
        for prompt, ids in ("the café", self.ids[:6]), ("", [len(self.vocabulary.tokens) - 1]):
            expected, count = prompt.encode(), 24 - len(ids)
            for _ in range(count):
                ids.append(self.next_logits(ids).argmax())
                expected += self.vocabulary.tokens[ids[-1]]
            self.assertGreater(len(set(ids)), 12)
            self.assertEqual(self.generate(prompt, "--tokens", count), expected)
            self.assertEqual(self.generate(prompt, "--tokens", count, "--temperature", 5, "--top-k", 1), expected)

    def test_samples_repeat_with_their_seed(self):
        options = ["--tokens", 20, "--temperature", 5, "--top-k", 0, "--seed"]
        first, again, other = (self.generate("a", *options, seed) for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.assertIn("temperature", self.gpt2("generate", "--temperature", "nan", status=1).stderr)

    def test_samples_follow_the_softmax_of_the_likeliest(self):
        # The last norm gives one state whatever it gets, so that a long text is many draws from one distribution.
        self.weights["ln_f.weight"][:] = 0
        self.weights["ln_f.bias"][:] = 1
        self.weights["wte.weight"][:] = 0
        self.weights["wte.weight"][self.vocabulary.encode_word("abcd"), 0] = 2 * np.log([12, 5, 3, 2])
        self.weights["wpe.weight"] = np.zeros((1001, 12), "f4")
        self.write_config(n_positions=1001)
        self.write_weights(self.weights)
        text = self.generate("", "--tokens", 1000, "--temperature", 2, "--top-k", 3)
        self.assertEqual(set(text), set(b"abc"))
        np.testing.assert_allclose([text.count(letter) for letter in b"abc"], [600, 250, 150], atol=50)


class FineTuning(Gpt2Test):
    """The text is one window, so every batch is the same."""

    def test_adapters_learn_a_text_and_where_it_ends(self):
        self.text.write_text("the zebra" + tiny.END, encoding="utf-8")
        options = ["--targets", "c_attn,c_proj,c_fc", "--steps", 200, "--learning-rate", 0.01, "--no-dropout"]
        self.train(*options)
        self.assertEqual(self.generate("the", "--tokens", 20, "--adapters", self.adapters), b"the zebra")

    def test_saved_adapters_are_all_that_training_changed(self):
        options = ["--rank", 2, "--alpha", 3, "--targets", "c_attn,c_proj", "--learning-rate", 0.02, "--no-dropout"]
        losses = self.train(*options, "--steps", 6)
        self.assertAlmostEqual(losses[0], tiny.loss(self.weights, self.ids), 4)
        self.train(*options, "--steps", 5)
        weights = self.with_adapters()
        self.assertEqual(len(weights) - len(self.weights), 2 * 3 * tiny.CONFIG["n_layer"])
        self.assertAlmostEqual(losses[5], tiny.loss(weights, self.ids, 1.5), 4)
        self.assert_agrees_with_numpy(weights, "--adapters", self.adapters, scaling=1.5)
        continued = self.train("--adapters", self.adapters, "--steps", 2, "--no-dropout")
        self.assertEqual(continued[0], losses[5])
        self.assertLess(continued[1], continued[0])

    def test_each_dropout_acts_and_repeats_with_the_seed(self):
        rates = {"embd_pdrop": 0, "attn_pdrop": 0, "resid_pdrop": 0}
        for name in rates:
            self.write_config(**rates | {name: 0.5})
            first, again, other = (self.train("--steps", 1, "--seed", seed) for seed in (1, 1, 2))
            self.assertEqual(first, again, name)
            self.assertNotEqual(first, other, name)

    def test_attention_with_a_vanishing_dropout_trains_as_without_it(self):
        self.write_config(embd_pdrop=0, resid_pdrop=0, attn_pdrop=1e-12)
        options = ["--steps", 5, "--learning-rate", 0.02]
        np.testing.assert_allclose(self.train(*options), self.train(*options, "--no-dropout"), atol=1e-4)


class Refusals(Gpt2Test):
    def assert_refused(self, reason, *args):
        self.assertIn(reason, self.gpt2(*args or ("score", self.text), status=1).stderr)

    def test_a_missing_folder_or_file_says_how_to_get_it(self):
        self.assertIn("hf download", self.run_example("gpt2", "--help").stdout)
        self.assertIn("hf download", self.run_example("gpt2", "generate", self.folder / "none", status=1).stderr)
        for name in ("merges.txt", "vocab.json", "model.safetensors", "config.json"):
            (self.folder / name).unlink()
            self.assert_refused("lacks " + name)

    def test_files_that_were_cut_short_are_named(self):
        for name in ("merges.txt", "vocab.json", "model.safetensors", "config.json"):
            whole = (self.folder / name).read_bytes()
            (self.folder / name).write_bytes(whole[:18])
            self.assert_refused(name + ":")
            (self.folder / name).write_bytes(whole)

    def test_a_configuration_of_another_model(self):
        for change, reason in [
            ({"model_type": "llama"}, 'model_type must be "gpt2", but is "llama"'),
            ({"activation_function": "relu"}, "activation_function must be"),
            ({"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx must be false"),
            ({"n_head": 0}, "n_head must be a positive integer"),
            ({"n_embd": "12"}, "n_embd must be a positive integer"),
            ({"n_head": 5}, "does not divide among 5 heads"),
            ({"attn_pdrop": 2}, "attn_pdrop must be from 0 to 1"),
            ({"n_layer": 1}, 'no place for the tensor "h.1.'),
            ({"n_layer": 10**9}, 'lacks the tensor "h.2.'),
            ({"n_inner": 7}, "is [12, 48], but the model needs [12, 7]"),
        ]:
            self.write_config(**change)
            self.assert_refused(reason)

    def test_weights_that_do_not_fit(self):
        for change, reason in [
            ({"lm_head.weight": -self.weights["wte.weight"]}, "differs from wte.weight"),
            ({"transformer.ln_f.bias": self.weights["ln_f.bias"]}, "both with and without"),
            ({"ln_f.bias": np.arange(12)}, "not of a floating type"),
            ({"ln_f.bias": np.full(12, np.nan)}, "logits are not finite"),
        ]:
            self.write_weights(self.weights | change)
            self.assert_refused(reason, "generate", "--tokens", 1)

    def test_a_vocabulary_that_does_not_fit(self):
        self.use_vocabulary([(b"a", bytes([byte])) for byte in range(20)])
        self.assert_refused("vocab.json has 277 tokens, but the model only 264")
        for name, contents, reason in [
            ("merges.txt", "a", "merges.txt:1: needs two tokens"),
            ("merges.txt", "x y", 'merges.txt:1: vocab.json lacks the token "xy"'),
            ("vocab.json", '{"a": 0, "b": 0}', "needs an id of its own"),
            ("vocab.json", '{"a": 1}', "needs an id of its own"),
            ("vocab.json", '{"a b": 0}', "not spelt in GPT-2's bytes"),
            ("vocab.json", '{"a": 0}', "lacks the token"),
        ]:
            (self.folder / name).write_text(contents)
            self.assert_refused(reason)

    def test_texts_that_cannot_be_used(self):
        self.assert_refused("exceed the model's 24 positions", "generate", "--prompt", "ab", "--tokens", 23)
        self.assert_refused("cannot be read", "score", self.folder)
        for contents, reason in (b"a", "at least 2 tokens"), (b"abc caf\xe9", "UTF-8"):
            self.text.write_bytes(contents)
            self.assert_refused(reason)

    def test_adapters_of_another_model(self):
        a, b = (PEFT_PREFIX + f"h.0.attn.c_attn.lora_{letter}.weight" for letter in "AB")
        good, settings = {a: np.ones((2, 12)), b: np.ones((36, 2))}, {"r": "2", "lora_alpha": "4"}
        for tensors, metadata, reason in [
            (good, {}, "is no file of adapters"),
            (good, settings | {"lora_alpha": "4x"}, "lora_alpha must be a positive number"),
            (good | {a: np.ones((2, 16))}, settings, "is [2, 16], but the model needs [2, 12]"),
            (good | {a.replace("h.0", "h.2"): good[a]}, settings, "no place for the tensor"),
            ({a: good[a]}, settings, "lacks the tensor"),
            ({}, settings, "has no tensors"),
        ]:
            tiny.save_safetensors(self.adapters, tensors, metadata)
            self.assert_refused(reason, "score", self.text, "--adapters", self.adapters)

    def test_training_starts_only_if_its_result_has_a_place(self):
        self.assert_refused("folder does not exist", "train", self.text, "--output", self.folder / "none" / "a")
        for path in (self.text, self.folder / "model.safetensors", self.folder):
            self.assert_refused("is not replaced", "train", self.text, "--output", path)


if __name__ == "__main__":
    unittest.main()
