"""The installed library: its symbols, its headers, and the manual's example built against it."""

import json
import re

from support.harness import REPOSITORY
from support.installed import BUILD, InstalledTest, build_setting

# Programs out there call these. Add to the list; never take from it.
EXPORTS = sorted("subtx_" + name for name in """
    answer_add cancel_fd cancel_free cancel_new cancel_request cancel_requested child_free
    child_new child_run dispatcher_close dispatcher_open history_find history_list history_redo
    history_undo journal_close journal_open journal_root journal_store provider_close provider_open
    reason_name recover recovery_free report_free scope_add scope_add_move scope_free scope_new
    transaction_absorb transaction_attach transaction_begin transaction_change transaction_close
    transaction_commit transaction_flush transaction_id transaction_nest transaction_queue
    transaction_read transaction_report transaction_retract transaction_rollback turn_add_call
    turn_add_text turn_set_native turn_set_stop turn_set_usage version
""".split())

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined"] if build_setting("SUBTX_SANITIZE") == "ON" else []
COMPILER = build_setting("CMAKE_C_COMPILER")
FIRST_HEADERS = REPOSITORY / "tests/fixtures/headers-0.1.0"


def layout_expressions(headers):
    """C expressions for each enumerator, and for the place and size of each struct's members."""
    text = re.sub(r"(?s)/\*.*?\*/", "", "".join(header.read_text() for header in headers))
    found = re.findall(r"(?m)^ +(SUBTX_\w+) =", text)
    for struct, body in re.findall(r"(?ms)^(struct \w+) \{(.*?)^\};", text):
        members = [re.search(r"(\w+)(\)\(|\[|$)", each)[1] for each in body.split(";")[:-1]]
        for member in members:
            if member != "reserved":
                found += [f"offsetof({struct}, {member})", f"sizeof((({struct} *)0)->{member})"]
        if "reserved" in members:  # the caller provides it, and does not say how large it is
            found.append(f"sizeof({struct})")
    return found


class Library(InstalledTest):
    def setUp(self):
        super().setUp()
        self.env["PKG_CONFIG_PATH"] = str(self.libraries / "pkgconfig")
        self.example = self.prefix / "share/doc/subtx/docs/example"
        self.headers = sorted((self.prefix / "include/subtx").iterdir())

    def symbols(self, *arguments):
        table = self.tool("nm", "--extern-only", "--defined-only", *arguments)
        return sorted(re.findall(r"^\w+ [^A] (\S+)$", table, re.MULTILINE))

    def package_flags(self, *options):
        return self.tool("pkg-config", "--cflags", "--libs", *options, "subtx").split()

    def needs_shared_library(self, program):
        return "libsubtx.so.0" in self.tool("objdump", "-p", program).split()

    def check_example(self, program):
        def turns(content, ending):
            calls = [{"tool": "write", "path": f"docs/{content}", "content": content}]
            script = self.write(self.base / "turns.json", json.dumps([{"calls": calls}, ending]))
            return f"script/{script}"

        said = self.tool(program, turns("kept", "Done."), "write a page")
        self.assertEqual(said, "calling write\ncommitted: Done.\n")
        self.assert_file("docs/kept", "kept")
        self.tool(program, turns("lost", {"error": "no luck"}), "write another", status=1)
        self.assert_absent("docs/lost")
        # The program reads the store that the library wrote.
        self.tool("subtx", "undo")
        self.assert_absent("docs/kept")

    def test_both_libraries_export_the_pinned_symbols_and_no_others(self):
        shared = self.symbols("--dynamic", self.libraries / "libsubtx.so.0")
        self.assertEqual([name.split("@@SUBTX_")[0] for name in shared], EXPORTS)
        self.assertEqual(self.symbols(self.libraries / "libsubtx.a"), EXPORTS)

    def test_the_headers_declare_exactly_what_is_exported(self):
        text = "".join(header.read_text() for header in self.headers)
        declared = re.findall(r"^SUBTX_API [^(]*?(\w+)\(", text, re.MULTILINE)
        self.assertEqual(sorted(declared), EXPORTS, "see engine/package/libsubtx.map")

    def test_each_header_compiles_alone_as_strict_c_and_cpp(self):
        self.assertEqual([h.name for h in self.headers], ["engine.h", "journal.h", "recover.h"])
        for compiler, language, standard in ((COMPILER, "c", "c11"), ("c++", "c++", "c++11"),
                                             ("c++", "c++", "c++20")):
            self.tool(compiler, f"-std={standard}", *STRICT, "-I", self.prefix / "include",
                      "-fsyntax-only", "-x", language, *self.headers)

    def test_cpp_links_to_every_export_and_sees_the_version(self):
        source = "".join(f"#include <subtx/{header.name}>\n" for header in self.headers)
        source += "".join(f"auto *volatile use_{name} = &{name};\n" for name in EXPORTS)
        source += '#include <stdio.h>\nint main() { printf("%s\\n", subtx_version()); }\n'
        self.tool("c++", *SANITIZERS, self.write("use.cpp", source), *self.package_flags())
        said = self.tool(self.root / "a.out", env={"LD_LIBRARY_PATH": str(self.libraries)})
        self.assertEqual(said, self.tool("pkg-config", "--modversion", "subtx"))

    def test_the_layouts_and_numbers_of_the_first_release_hold(self):
        headers = sorted(FIRST_HEADERS.glob("subtx/*.h"))
        source = "".join(f"#include <subtx/{header.name}>\n" for header in headers)
        source += "#include <stdio.h>\nint main(void) {\n"
        for each in layout_expressions(headers):
            source += f'printf("{each} %ld\\n", (long){each});\n'
        self.write("layout.c", source + "}\n")

        def layout(include):
            self.tool(COMPILER, "-I", include, "layout.c")
            return self.tool(self.root / "a.out").splitlines()

        first = layout(FIRST_HEADERS)
        self.assertIn("SUBTX_OUTCOME_UNRECOVERED 3", first)
        self.assertIn("offsetof(struct subtx_journal_options, size) 0", first)
        self.assertEqual(layout(self.prefix / "include"), first)

    def test_the_example_builds_with_pkg_config(self):
        program = self.base / "example"
        self.tool(COMPILER, "-std=c11", *STRICT, *SANITIZERS, self.example / "example.c",
                  "-o", program, *self.package_flags())
        self.assertTrue(self.needs_shared_library(program))
        self.env["LD_LIBRARY_PATH"] = str(self.libraries)
        self.check_example(program)

    def test_the_static_library_leaves_its_internal_names_to_the_embedder(self):
        program = self.base / "example"
        names = ("buffer_append", "arena_alloc", "json_parse", "os_open")
        table = self.tool("nm", self.libraries / "libsubtx.a").split()
        self.assertEqual([name for name in names if name not in table], [])
        own = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names)
        flags = self.package_flags("--static")
        flags[flags.index("-lsubtx")] = "-l:libsubtx.a"
        self.tool(COMPILER, *SANITIZERS, self.example / "example.c",
                  self.write(self.base / "own.c", own), "-o", program, *flags)
        self.assertFalse(self.needs_shared_library(program))
        self.check_example(program)

    def test_the_example_builds_with_cmake(self):
        folder = self.base / "build"
        self.tool("cmake", "-S", self.example, "-B", folder, "-G", build_setting("CMAKE_GENERATOR"),
                  f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DCMAKE_C_COMPILER={COMPILER}",
                  f"-DCMAKE_C_FLAGS={' '.join(SANITIZERS)}")
        self.tool("cmake", "--build", folder)
        self.assertTrue(self.needs_shared_library(folder / "example"))
        self.assertFalse(self.needs_shared_library(folder / "example-static"))
        self.check_example(folder / "example")
        self.check_example(folder / "example-static")

    def test_nothing_that_finds_the_library_leads_back_to_the_clone(self):
        files = [*self.libraries.glob("pkgconfig/*"), *self.libraries.glob("cmake/subtx/*")]
        text = "".join(file.read_text() for file in files)
        for binary in (self.libraries / "libsubtx.so", self.prefix / "bin/subtx"):
            text += self.tool("objdump", "-p", binary)
        self.assertIn("subtx::subtx", text)
        self.assertNotIn(f"{REPOSITORY}/", text)
        self.assertNotIn(str(BUILD), text)
