"""Files as people keep them: endings, encodings, metadata, links, odd names and odd sizes."""

import base64
import codecs
import hashlib
import json
import os
import unicodedata

from support.calls import delete, edit, move, read, run_child, write
from support.harness import ProjectTest
from support.model_server import ModelServer

MIB = 1 << 20

# What the file holds, the call, and what it must hold afterwards.
CHANGES = [
    (b"foo\r\nbar\r\n", edit("f", "foo\nbar", "foo\nmid\nbar"), b"foo\r\nmid\r\nbar\r\n"),
    (b"foo\rbar\r", edit("f", "foo\nbar", "foo\nmid\nbar"), b"foo\rmid\rbar\r"),
    (b"a\r\nb\nc\r\n", edit("f", "a\nb\nc", "a\nb\nb2\nC"), b"a\r\nb\nb2\r\nC\r\n"),
    (b"a\r\nb\nc\r\n", write("f", "a\nb\nc\nd\n"), b"a\r\nb\nc\r\nd\r\n"),
    (b"\xef\xbb\xbfhello\n", edit("f", "hello", "bye"), b"\xef\xbb\xbfbye\n"),
    (b"\xef\xbb\xbfa\r\n", write("f", "b\nc\n"), b"\xef\xbb\xbfb\r\nc\r\n"),
    (b"a\n\x99\n", edit("f", "a", "b"), b"b\n\x99\n"),
    (b"a\n\x99\n", edit("f", "™", "€", encoding="windows-1252"), b"a\n\x80\n"),
    (b"a\nb", edit("f", "b", "c"), b"a\nc"),
    (b"x\n", edit("f", "x", "$$ $& \\1 %s"), b"$$ $& \\1 %s\n"),
    (b"x x\nx", edit("f", "x", "xx", all=True), b"xx xx\nxx"),
    (b"a\r\n", {"tool": "write", "path": "f", "content_base64": "YgoA/w=="}, b"b\n\0\xff"),
    (b"x" * 3 * MIB + b"old\r\n", edit("f", "old", "new"), b"x" * 3 * MIB + b"new\r\n"),
]

# What the file holds, the call, and what the refusal must say.
REFUSALS = [
    (b"if x:\n\tgo()\n", edit("f", "    go()", "    stop()"), r"(?s)line 2.*tab.*\tgo\(\)"),
    (b"x\ny\nx\n", edit("f", "x", "z"), "lines 1, 3"),
    (b"a\n\x99\n", edit("f", "a", "é"), "`encoding`"),
    (b"a\n\x99\n", write("f", "b\n\ufffd\n"), "`encoding`"),
    (b"a\n\x99\n", edit("f", "a", "あ", encoding="windows-1252"), r"U\+3042"),
    (b"a\0b\1", edit("f", "a", "c"), "binary"),
    (b"a\n", write("f", if_hash="0" * 64), "if_hash"),
]


class ContentsTest(ProjectTest):
    def test_apply_keeps_every_byte_outside_a_change(self):
        for before, call, after in CHANGES:
            with self.subTest(call=call):
                self.write("f", before)
                self.apply([call])
                self.assert_file("f", after)

    def test_a_child_keeps_every_byte_outside_a_change(self):
        calls = []
        for number, (before, call, _) in enumerate(CHANGES):
            self.write(str(number), before)
            calls += [read(str(number)), {**call, "path": str(number)}]
        run_child(self, calls, "--scope", ".")
        for number, (_, _, after) in enumerate(CHANGES):
            self.assert_file(str(number), after)

    def test_a_refused_change_writes_nothing_and_says_what_to_do(self):
        for before, call, advice in REFUSALS:
            with self.subTest(call=call):
                self.write("f", before)
                self.assertRegex(self.apply([call], status=1)["error"]["message"], advice)
                _, told = run_child(self, [call], "--scope", ".")
                self.assertRegex(told[0], advice)
                self.assert_file("f", before)

    def test_an_edit_that_differs_only_in_how_accents_are_spelled_is_told_so(self):
        for in_file, in_old in ("NFD", "NFC"), ("NFC", "NFD"):
            self.write("menu", unicodedata.normalize(in_file, "one\ncaf\u00e9 noir\n"))
            old = unicodedata.normalize(in_old, "caf\u00e9 noir")
            message = self.apply([edit("menu", old, "tea")], status=1)["error"]["message"]
            self.assertRegex(message, rf"at line 2, but .* its accent as .* \({in_file}\)")

    def test_wide_text_is_shown_as_text_and_stays_wide(self):
        for encoding in "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be":
            for mark in "\ufeff", "":
                with self.subTest(encoding=encoding, mark=mark):
                    self.write("f", f"{mark}héllo\r\nworld 😀\r\n".encode(encoding))
                    named = {} if mark else {"encoding": encoding}
                    calls = [read("f", **named), {"tool": "search", "pattern": "w.*😀"}]
                    calls += [edit("f", "world", "ü\nx", **named), read("f")]
                    _, told = run_child(self, calls, "--scope", "f")
                    self.assertIn("1\théllo\n2\tworld 😀\n", told[0])
                    if mark:
                        self.assertIn("f:2:world 😀", told[1])
                    else:
                        self.assertRegex(told[3], "binary file.*`encoding`")
                    self.assert_file("f", f"{mark}héllo\r\nü\r\nx 😀\r\n".encode(encoding))

    def test_legacy_encodings_are_read_and_edited_by_name(self):
        words = {"shift_jis": "表示", "euc-kr": "한글", "gb18030": "中😀", "big5": "許功", "koi8-r": "да"}
        for encoding, word in words.items():
            with self.subTest(encoding=encoding):
                self.write("f", f"{word}\\\r\n".encode(encoding))
                calls = [read("f", encoding=encoding), edit("f", "\\", word, encoding=encoding)]
                self.assertIn(f"{word}\\", str(self.apply(calls)["results"][0]))
                self.assert_file("f", f"{word}{word}\r\n".encode(encoding))

    def test_content_with_nul_is_never_cut_short(self):
        self.apply([write("f", "a\0b")], status=2)
        run_child(self, [write("f", "a\0b")], "--scope", ".")
        self.assert_absent("f")

    def test_every_byte_can_be_written_as_base64(self):
        content = bytes(range(256))
        encoded = base64.encodebytes(content).decode()
        self.apply([{"tool": "write", "path": "f", "content_base64": encoded}])
        self.assert_file("f", content)

    def test_a_change_list_saved_on_windows_works_as_the_clean_one(self):
        text = json.dumps([write("f", "a\né\n")], indent=1, ensure_ascii=False)
        for saved in codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(), text.encode("utf-16"):
            (self.base / "list.json").write_bytes(saved)
            self.subtx("apply", self.base / "list.json")
            self.assert_file("f", "a\né\n")
            (self.root / "f").unlink()

    def test_calls_in_one_list_see_each_other(self):
        calls = [write("a", "1\n"), edit("a", "1", "2"), move("a", "d/b"), edit("d/b", "2", "3")]
        result = self.apply([*calls, {"tool": "search", "pattern": "3"}])
        self.assertIn("d/b:1:3", str(result["results"][-1]))
        self.assert_absent("a")

    def test_read_gives_the_hash_that_if_hash_takes(self):
        self.write("f", "a\r\n")
        digest = hashlib.blake2b(b"a\r\n", digest_size=32).hexdigest()
        self.assertIn(digest, str(self.apply([read("f")])["results"]))
        self.apply([edit("f", "a", "b", if_hash=digest)])
        for call in edit("f", "b", "c"), write("f"), delete("f"), write("absent"):
            self.apply([{**call, "if_hash": digest}], status=1)
        self.assertEqual(os.listdir(self.root), ["f"])
        self.assert_file("f", "b\r\n")

    def test_a_child_cannot_overwrite_what_changed_since_it_read(self):
        self.write("f", "mine\n")

        def interfere(_):
            self.write("f", "mine\ntheirs\n")
            return {"calls": [write("f"), read("f"), edit("f", "mine", "ours")]}

        server = ModelServer(self, [{"calls": [read("f")]}, interfere, "Done."])
        self.subtx("run", *server.flags(), "--scope", ".", "work")
        self.assertIn("read it again", server.requests[-1].tool_results()[1])
        self.assert_file("f", "ours\ntheirs\n")

    def test_a_file_past_the_text_limit_can_be_read_but_not_edited(self):
        os.truncate(self.write("f", "first\n" + "x" * 9000), 64 * MIB + 1)
        result = self.apply([edit("f", "first", "last")], status=1)
        self.assertIn("64 MiB", result["error"]["message"])
        self.assertIn("first", str(self.apply([read("f", limit=1)])["results"]))


class MetadataTest(ProjectTest):
    def check_kept(self):
        before = self.snapshot()
        self.apply([delete("f"), edit("absent", "a", "b")], status=1)
        self.apply([delete("f")], "--dry-run")
        self.assert_tree(before)
        self.apply([edit("f", "a", "b")])
        self.assert_file("f", "b\n")
        self.apply([write("f", "a\n")])
        self.assert_tree(before)

    def test_modes_are_kept(self):
        for mode in 0o750, 0o600, 0o666:
            self.write("f", "a\n", mode)
            self.check_kept()

    def test_another_group_is_kept(self):
        groups = {12345} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
        if not groups:
            self.skipTest("this user is in only one group")
        os.chown(self.write("f", "a\n"), -1, groups.pop())
        self.check_kept()

    def test_extended_attributes_are_kept(self):
        try:
            os.setxattr(self.write("f", "a\n"), "user.origin", b"\0here")
        except OSError:
            self.skipTest("this file system has no user attributes")
        self.check_kept()

    def test_executable_is_set_kept_and_cleared(self):
        for executable, mode in (True, 0o755), (None, 0o755), (False, 0o644):
            self.apply([write("f", executable=executable)])
            self.assertEqual((self.root / "f").stat().st_mode & 0o777, mode)

    def test_an_edit_goes_through_a_link_and_a_delete_does_not(self):
        self.write("AGENTS.md", "a\n")
        (self.root / "CLAUDE.md").symlink_to("AGENTS.md")
        self.apply([edit("CLAUDE.md", "a", "b")])
        self.assertEqual(os.readlink(self.root / "CLAUDE.md"), "AGENTS.md")
        self.apply([read("CLAUDE.md"), delete("CLAUDE.md")])
        self.assert_absent("CLAUDE.md")
        self.assert_file("AGENTS.md", "b\n")

    def test_a_write_through_a_dangling_link_makes_its_target(self):
        (self.root / "link").symlink_to("target")
        self.apply([write("link")])
        self.assert_file("target", "new\n")

    def test_the_other_name_of_an_inode_keeps_its_bytes(self):
        os.link(self.write("one", "a\n"), self.root / "two")
        self.assertIn("link", " ".join(self.apply([edit("one", "a", "b")])["notes"]))
        self.assert_file("one", "b\n")
        self.assert_file("two", "a\n")

    def test_fifos_and_folders_are_explained_and_left_alone(self):
        os.mkfifo(self.root / "pipe")
        self.write("folder/a", "a")
        before = self.snapshot()
        for path, kind in ("pipe", "FIFO|special"), ("folder", "folder"):
            calls = [read(path), write(path), edit(path, "a", "b")]
            for told in run_child(self, calls, "--scope", ".")[1]:
                self.assertRegex(told, f"{path} is .*({kind})")
        self.assert_tree(before)


class NamesTest(ProjectTest):
    def test_a_decomposed_name_gets_no_twin(self):
        stored = unicodedata.normalize("NFD", "café.txt")
        self.write(stored, "old\n")
        self.apply([write("café.txt")])
        self.assertEqual(os.listdir(self.root), [stored])
        self.assert_file(stored, "new\n")

    def test_odd_names_are_literal(self):
        self.write("bystander", "a\n")
        names = ["a b ", "-rf", "*", "{a,b}", "[id]/p?", "a\\b", '"q"', "$(x)", "%s%n", "~", "a\nb"]
        for name in [*names, "\x1b[2J", "😀", "n" * 255, "/".join(["d" * 200] * 15)]:
            with self.subTest(name=name[:20]):
                result = self.apply([write(name, "a\n"), edit(name, "a", "b")])
                self.assertEqual(result["write_targets"], [name])
                self.assert_file(name, "b\n")
                self.apply([move(name, "plain"), move("plain", name), delete(name)])
                self.assert_absent(name)
        self.assert_file("bystander", "a\n")

    def test_a_name_past_the_limit_is_refused(self):
        self.assertIn("255", self.apply([write("n" * 256)], status=2)["error"]["message"])

    def test_a_listed_name_can_be_given_back(self):
        names = [os.fsdecode(b"caf\xe9/\xff.txt"), "two\nlines.txt", '"a\\x41"']
        for name in names:
            self.write(name, "a\n")

        def edit_all(request):
            lines = request.tool_results()[0].splitlines()
            files = [line for line in lines if line.startswith('"') and not line.endswith('/"')]
            return {"calls": [edit(path, "a", "b") for path in files]}

        server = ModelServer(self, [{"calls": [{"tool": "list"}]}, edit_all, "Done."])
        result = self.subtx_json("run", *server.flags(), "--scope", ".", "work")
        for name in names:
            self.assert_file(name, "b\n")
        self.assertIn('"caf\\xe9/\\xff.txt"', result["write_targets"])
        self.apply([delete(path) for path in result["write_targets"]])
        for name in names:
            self.assert_absent(name)
