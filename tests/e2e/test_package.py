"""What is installed beside the program, and the Debian package."""

import json
import os
import pty
import re
import select
import shutil
from pathlib import Path

from support.harness import PATIENCE_S, REPOSITORY, SUBTX, ProjectTest
from support.installed import BUILD, InstalledTest, build_setting


class Pages(InstalledTest):
    def test_the_man_page_has_every_command_and_flag_and_renders_without_warnings(self):
        self.require("groff")
        page = self.subtx("-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=500n",
                          self.prefix / "share/man/man1/subtx.1", program="groff")
        self.assertEqual(page.stderr, "")
        commands = re.findall(r"^  ([a-z]+)  ", self.subtx("--help").stdout, re.MULTILINE)
        self.assertIn("recover", commands)
        for command in commands:
            usage = self.subtx(command, "--help").stdout
            self.assertIn(usage.splitlines()[0].removeprefix("Usage: ").strip(), page.stdout)
            for flag in re.findall(r"^  (--[a-z-]+)", usage, re.MULTILINE):
                self.assertRegex(page.stdout, rf"(?m)^ +{flag}\s")

    def test_the_manual_and_the_skill_are_installed(self):
        for path in ("doc/subtx/docs/commands.md", "doc/subtx/copyright",
                     "subtx/skills/subtx/SKILL.md"):
            self.assertTrue((self.prefix / "share" / path).is_file(), path)


class Completions(InstalledTest):
    # What is typed before Tab, and what its last word becomes.
    CASES = {
        "subtx recov": "recover",
        "subtx -C run --root apply recov": "recover",
        "subtx -C fol": "folder/",
        "subtx run --max-st": "--max-steps",
        "subtx run --system undo --base-u": "--base-url",
        "subtx run 'do it' --max-st": "--max-steps",
        "subtx recover --choice me": "merge",
        "subtx recover --choice=me": "--choice=merge",
        "subtx recover --max-st": "--max-st",
        "subtx apply --scope unu": "unusual name.txt",
        "subtx apply --move a unu": "unusual name.txt",
        "subtx apply --json unu": "unusual name.txt",
        "subtx apply --timeout unu": "unu",
        "subtx run --env SUBTX_HO": "SUBTX_HOME",
        "subtx undo la": "last",
        "subtx task cre": "create",
        "subtx task update 1 --status in_": "in_progress",
        "subtx exec --net -- sha256s": "sha256sum",
        "subtx exec --ne": "--net",
        "subtx exec -- cat unu": "unusual name.txt",
        "subtx completions zs": "zsh",
        "subtx man-p": "man-p",
    }
    SHOW_LAST_WORD = "subtx() { printf '<<%s>>\\n' \"${@: -1}\"; }"

    def setUp(self):
        super().setUp()
        self.write("unusual name.txt", "")
        self.write("folder/file", "")
        self.share = self.prefix / "share"

    def check(self, completed):
        # Shells differ on the slash after a folder and the `=` after a flag.
        self.assertEqual({line: completed(line).rstrip("/=") for line in self.CASES},
                         {line: word.rstrip("/") for line, word in self.CASES.items()})

    def check_on_terminal(self, shell, options, setup):
        self.require(shell)
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.start("--ctty", shell, *options, program="setsid", env={"TERM": "dumb"},
                   stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)

        def type_line(keys):
            os.write(ours, f"{keys}\n".encode())
            shown = b""
            while not (found := re.search(rb"<<([^%\n]*)>>\r\n.*ready>", shown, re.DOTALL)):
                self.assertTrue(select.select([ours], [], [], PATIENCE_S)[0], shown)
                shown += os.read(ours, 4096)
            return found[1].decode()

        type_line(f"PS1='ready>'; {setup}; {self.SHOW_LAST_WORD}; subtx started")
        self.check(lambda line: type_line(line + "\t"))

    def test_bash(self):
        script = self.share / "bash-completion/completions/subtx"
        self.check_on_terminal("bash", ["--norc", "-i"], f"source {script}")

    def test_zsh(self):
        setup = f"fpath=({self.share}/zsh/site-functions $fpath); autoload compinit; compinit -uD"
        self.check_on_terminal("zsh", ["-f", "-i"], setup)

    def test_zsh_sourced(self):
        setup = f"autoload compinit; compinit -uD; source <({SUBTX} completions zsh)"
        self.check_on_terminal("zsh", ["-f", "-i"], setup)

    def test_fish(self):
        def completed(line):
            # Of its offers, those that go on from what was typed; fish also guesses at others.
            typed = line.split()[-1]
            offers = self.tool("fish", "-c", "complete -C $argv[1]", line,
                               env={"XDG_DATA_DIRS": str(self.share)})
            words = {offer.split("\t")[0] for offer in offers.splitlines()}
            return " ".join(word for word in words if word.startswith(typed)) or typed

        self.check(completed)

    def test_another_shell_is_refused_and_json_holds_the_script(self):
        self.assertIn("bash, zsh and fish", self.subtx("completions", "csh", status=2).stderr)
        self.assertEqual(self.subtx_json("completions", "fish")["script"],
                         self.subtx("completions", "fish").stdout)


class DebianPackage(InstalledTest):
    def test_it_depends_on_all_that_the_program_loads_and_the_program_in_it_works(self):
        self.require("dpkg-deb")
        if build_setting("SUBTX_SANITIZE") == "ON":
            self.skipTest("a sanitized build is not for packaging")
        self.tool("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", cwd="..")
        (package,) = self.base.glob("subtx_*.deb")
        self.tool("dpkg-deb", "--extract", package, self.base / "files")
        usr = self.base / "files/usr"
        for path in ("share/man/man1/subtx.1.gz", "share/zsh/vendor-completions/_subtx",
                     "include/subtx/engine.h", "share/subtx/apparmor.profile"):
            self.assertTrue((usr / path).is_file(), path)
        self.tool("dpkg-deb", "--control", package, self.base / "control")
        for script in "postinst", "prerm":
            self.assertEqual((self.base / "control" / script).stat().st_mode & 0o777, 0o755)

        field = self.tool("dpkg-deb", "--field", package, "Depends")
        depends = [entry.split()[0] for entry in field.split(",")]
        provided = {Path(path).name for path in self.tool("dpkg-query", "-L", *depends).split()}
        program = usr / "bin/subtx"
        named = re.findall(rb"\0(lib[\w-]+\.so\.[\d.]+)(?=\0)", program.read_bytes())
        wanted = {name.decode() for name in named} | {"bwrap"}
        self.assertIn("libcurl.so.4", wanted)
        self.assertEqual(wanted - provided, set())

        calls = json.dumps([{"tool": "write", "path": "a", "content": "new\n"}])
        self.tool(program, "apply", "-", input=calls)
        self.assert_file("a", "new\n")
        self.tool(program, "undo")
        self.assert_absent("a")


class AppArmorProfile(ProjectTest):
    """The package's scripts, on folders of the test's. Scripts stand in for AppArmor's tools."""

    SOURCE = REPOSITORY / "engine/package"

    def setUp(self):
        super().setUp()
        self.shipped = self.SOURCE / "apparmor.profile"
        self.placed = self.base / "apparmor.d/subtx"
        self.placed.parent.mkdir()
        self.loaded = self.base / "loaded"
        self.env["PATH"] = f"{self.base}/bin:/usr/bin:/bin"

    def stand_in(self, enabled="true", parse="true", load="true"):
        self.write(self.base / "bin/aa-enabled", f"#!/bin/sh\n{enabled}\n", 0o755)
        self.write(self.base / "bin/apparmor_parser", f"""#!/bin/sh
            case $2 in
            --skip-kernel-load) {parse};;
            --replace) {load} && cp "$3" {self.loaded};;
            --remove) cmp "$3" {self.loaded} && rm {self.loaded};;
            esac""", 0o755)

    def run_script(self, name, action, **options):
        text = (self.SOURCE / name).read_text().replace("/etc/apparmor.d/subtx", str(self.placed))
        text = text.replace("/usr/share/subtx", str(self.SOURCE))
        return self.subtx("-c", text, name, action, program="sh", **options)

    def assert_in_force(self, expected):
        self.assertEqual((self.placed.exists(), self.loaded.exists()), (expected, expected))

    def test_it_is_loaded_lasts_through_an_upgrade_and_goes_with_the_package(self):
        self.stand_in()
        self.run_script("postinst", "configure")
        self.run_script("prerm", "upgrade")
        self.assert_in_force(True)
        self.placed.write_text(self.shipped.read_text() + "# of the old release\n")
        self.run_script("postinst", "configure")
        self.assertEqual(self.loaded.read_text(), self.shipped.read_text())
        self.run_script("prerm", "remove")
        self.assert_in_force(False)

    def test_where_it_cannot_be_loaded_nothing_fails_and_no_file_is_left_for_the_next_boot(self):
        for failing in {"enabled": "false"}, {"parse": "false"}, {"load": "false"}:
            with self.subTest(failing):
                self.stand_in(**failing)
                shutil.copy(self.shipped, self.placed)
                said = self.run_script("postinst", "configure").stderr
                self.assertEqual("did not take" in said, "load" in failing)
                self.assert_in_force(False)
                self.run_script("prerm", "remove")

    def test_installing_into_another_root_loads_nothing(self):
        self.stand_in()
        self.run_script("postinst", "configure", env={"DPKG_ROOT": str(self.root)})
        self.assert_in_force(False)

    def test_the_administrators_own_profile_stays(self):
        self.stand_in()
        self.placed.write_text("theirs\n")
        self.run_script("postinst", "configure")
        self.run_script("prerm", "remove")
        self.assertEqual((self.placed.read_text(), self.loaded.exists()), ("theirs\n", False))

    def test_the_real_parser_takes_it_from_release_4_on(self):
        parser = shutil.which("apparmor_parser", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
        if not parser:
            self.skipTest("apparmor_parser is not installed")
        release = re.search(r"version (\d+)", self.subtx("--version", program=parser).stdout)
        self.stand_in(parse=f'{parser} "$@"')
        self.run_script("postinst", "configure")
        self.assert_in_force(int(release[1]) >= 4)
