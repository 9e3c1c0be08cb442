"""Real tools in the sandbox, run by a user who is not root."""

import json
import os
import shutil
from pathlib import Path

from support.harness import snapshot
from support.sandbox import NOBODY, SandboxTest


class RealTools(SandboxTest):
    user = NOBODY if os.geteuid() == 0 else None

    def assert_as_unconfined(self, script, before, after):
        """Some versions of a tool keep a file's mode, and others do not."""
        copy = self.write(self.base / "copy" / "a.c", before, 0o600).parent
        self.write("a.c", before, 0o600)
        self.subtx("-c", script, program="sh", cwd=copy)
        self.exec(script, "--write", "*.c")
        self.assert_file("a.c", after)
        self.assert_tree(snapshot(copy))

    def test_cmake_and_make_rebuild_only_what_changed(self):
        self.need("cmake", "make", "cc")
        self.write(".gitignore", "build/\n")
        self.write("CMakeLists.txt", "project(p C)\nadd_executable(p main.c other.c)\n")
        self.write("main.c", "int main(void) { return 1; }\n")
        self.write("other.c", "int other;\n")
        calls = [
            {"tool": "command", "command": "cmake -B build && make -C build"},
            {"tool": "edit", "path": "main.c", "old": "1", "new": "0"},
            {"tool": "command", "command": "make -C build && build/p"},
        ]
        result = self.apply(calls, "--verify", "test ! -e build")
        self.assertIn("main.c.o", result["results"][2])
        self.assertNotIn("other.c.o", result["results"][2])
        self.assert_absent("build")

    def test_git_sees_the_commands_changes_in_a_repository_and_a_worktree(self):
        self.need("git")
        self.write("a", "old\n")
        self.git("init")
        self.git("add", "a")
        self.git("commit", "-m", "start")
        self.git("worktree", "add", self.base / "tree")
        script = "sed -i s/old/new/ a; git status --short; git diff"
        for folder in [self.root, self.base / "tree"]:
            output = self.exec(script, "--write", "a", cwd=folder)["output"]
            self.assertRegex(output, r"(?s)^ M a\n.*-old\n\+new\n$")

    def test_clang_format(self):
        self.need("clang-format")
        self.assert_as_unconfined("clang-format -i a.c", "int   a ;\n", "int a;\n")

    def test_sed(self):
        self.assert_as_unconfined("sed -i s/a/b/ a.c", "int a;\n", "int b;\n")

    def test_python_unittest(self):
        self.need("python3")
        self.write(".gitignore", "__pycache__/\n")
        self.write(
            "test_a.py",
            "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n",
        )
        result = self.exec("python3 -m unittest")
        self.assertIn("Ran 1 test", result["output"])
        self.assertEqual(result["discarded"], ["__pycache__"])

    def test_an_editable_install_imports_the_work_and_not_the_real_files(self):
        self.env["PATH"] = f"/usr/bin:{self.env['PATH']}"
        self.need("python3")
        self.write(".gitignore", ".venv\n")
        self.write("src/answer.py", "value = 1\n")
        self.subtx("-m", "venv", "--without-pip", ".venv", program="python3")
        packages = next(self.root.glob(".venv/lib/*/site-packages"))
        self.write(packages / "answer.pth", f"{self.root}/src\n")
        shebang = f"#!{self.root}/.venv/bin/python -B\n"
        self.write(".venv/bin/check", f"{shebang}import answer; assert answer.value < 3\n", 0o755)
        flags = ["--scope", "src", "--verify", ".venv/bin/check"]
        self.exec("echo value = 2 >src/answer.py", *flags)
        failed = self.exec("echo value = 3 >src/answer.py", *flags, status=1)
        self.assertIn("AssertionError", failed["verify"]["output"])

    def test_npm(self):
        self.need("npm")
        self.write("package.json", json.dumps({"scripts": {"test": "node -p 6*7"}}))
        self.write(self.home / ".npmrc", "update-notifier=false\n")
        self.assertIn("42", self.exec("npm test --offline --no-update-notifier")["output"])

    def test_cargo(self):
        # One from rustup would look for its toolchain in the test's empty home folder.
        self.env["PATH"] = f"/usr/bin:{self.env['PATH']}"
        self.need("cargo", "cc")
        self.write(".gitignore", "/target\n")
        self.write("Cargo.toml", '[package]\nname = "p"\nversion = "0.1.0"\n')
        self.write("src/main.rs", 'fn main() { println!("{}", 6 * 7); }\n')
        result = self.exec("cargo run --offline --quiet", "--write", "Cargo.lock")
        self.assertEqual((result["output"], result["discarded"]), ("42\n", ["target"]))


class ToolchainsAtHome(SandboxTest):
    """The project and its tools are in the home folder, which --net makes an allow-list."""

    def setUp(self):
        super().setUp()
        self.env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
        self.root = self.home / "work" / "project"
        self.root.mkdir(parents=True)
        self.write(self.home / ".bashrc", "made-up\n")

    def install(self, prefix, *programs):
        """Copies the system's programs to `prefix`/bin, and links them from ~/.local/bin."""
        self.need(*programs)
        links = self.home / ".local/bin"
        for folder in [self.home / prefix / "bin", links]:
            folder.mkdir(parents=True, exist_ok=True)
        originals = [Path(shutil.which(name, path=self.env["PATH"])) for name in programs]
        for original in originals:
            (links / original.name).symlink_to(
                shutil.copy(original, self.home / prefix / "bin" / original.name)
            )
        self.env["PATH"] = f"{links}:{self.env['PATH']}"
        return originals[0].resolve().parent.parent

    def fenced(self, script, *flags):
        return self.exec(f"test ! -e ~/.bashrc && {script}", "--net", *flags)["output"]

    def test_cmake_make_and_git(self):
        self.need("cc")
        self.install("tools/small", "make", "git")
        modules = next((self.install("tools/cmake", "cmake") / "share").glob("cmake-*/Modules"))
        (self.home / "tools/cmake/share").mkdir()
        (self.home / "tools/cmake/share" / modules.parent.name).symlink_to(modules.parent)
        self.write(self.home / "prefix/include/answer.h", "#define ANSWER 0\n")
        self.env["CMAKE_PREFIX_PATH"] = str(self.home / "prefix")
        self.write(".gitignore", "build/\n")
        self.write("main.c", "#include <answer.h>\nint main(void) { return ANSWER; }\n")
        self.write(
            "CMakeLists.txt",
            "project(p C)\nfind_path(FOUND answer.h)\ninclude_directories(${FOUND})\n"
            "add_executable(p main.c)\n",
        )
        self.git("init")
        output = self.fenced(
            "cmake -B build && make -C build && build/p && git status -s && command -v make"
        )
        self.assertRegex(output, r"\?\? main.c\n.*/\.local/bin/make\n$")

    def test_npm_with_its_settings_and_a_global_package(self):
        self.need("npm", "node")
        package = self.home / ".npm-global/lib/node_modules/answer"
        self.write(package / "v.js", "module.exports = 6 * 7\n")
        self.write(package / "cli.js", "#!/usr/bin/env node\nconsole.log(require('./v'))", 0o755)
        (self.home / ".npm-global/bin").mkdir()
        (self.home / ".npm-global/bin/answer").symlink_to("../lib/node_modules/answer/cli.js")
        self.env["PATH"] += f":{self.home}/.npm-global/bin"
        self.write(
            self.home / ".npmrc",
            "update-notifier=false\noffline=true\nignore-scripts=true\n//a/:_authToken=made-up\n",
        )
        self.write("package.json", json.dumps({"scripts": {"pretest": "false", "test": "answer"}}))
        self.assertRegex(self.fenced("npm test"), r"\n42\n$")

    def test_cargo_with_its_settings(self):
        self.need("cc")
        self.install(".cargo", "cargo")
        self.write(
            self.home / ".cargo/config.toml",
            '[registry]\ntoken = "made-up"\n[build]\nrustflags = [\n  "--cfg",\n  "mine",\n]\n',
        )
        self.write(".gitignore", "/target\n")
        self.write("Cargo.toml", '[package]\nname = "p"\nversion = "0.1.0"\n')
        self.write("src/main.rs", "fn main() {}\n#[test]\nfn set() { assert!(cfg!(mine)); }\n")
        self.assertIn("1 passed", self.fenced("cargo test --offline", "--write", "Cargo.lock"))

    def test_a_virtual_environment_at_home_or_in_the_project(self):
        self.install("tools/python", "python3")
        path = self.env["PATH"]
        for place in [self.home / "environments/a", self.root / ".venv"]:
            self.env["PATH"] = path
            self.subtx("-m", "venv", "--without-pip", place, program="python3")
            self.write(next(place.glob("lib/*/site-packages")) / "answer.py", "print(6 * 7)\n")
            self.env.update(PATH=f"{place}/bin:{path}", VIRTUAL_ENV=str(place))
            self.assertEqual(self.fenced("python -B -m answer"), "42\n")
