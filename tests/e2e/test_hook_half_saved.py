"""While a call that edits a file is open, a look catches it half saved, or between two changes."""

from support.calls import delete, edit
from support.hooked import LINES, Claude, HookTest

EDITED = LINES.replace("line b", "the agent's")


class HalfSaved(HookTest):
    def setUp(self):
        super().setUp()
        self.file = self.write("a.txt", LINES)
        self.editor, self.other = Claude(self), Claude(self)
        self.editor.prompt("edit")
        self.other.prompt("other")

    def start_edit(self):
        return self.editor.start_edit("a.txt", "line b", "the agent's")

    def assert_undo_keeps_the_file(self, call):
        self.write("a.txt", EDITED)
        call.end()
        self.editor.write("b.txt", "b\n")
        self.subtx("undo", "--inferred", "leave")
        self.assert_absent("b.txt")
        self.assertIn(self.read("a.txt").decode(), (LINES, EDITED))

    def seen_by_a_command(self, begin_save):
        command = self.other.start_shell("true")
        call = self.start_edit()
        begin_save()
        command.end()
        self.assert_undo_keeps_the_file(call)

    def test_missing(self):
        self.seen_by_a_command(self.file.unlink)

    def test_empty(self):
        self.seen_by_a_command(lambda: self.write("a.txt", ""))

    def test_cut_short(self):
        self.seen_by_a_command(lambda: self.write("a.txt", EDITED[:7]))

    def test_missing_after_subtxs_work_and_then_saved_again(self):
        call = self.start_edit()
        self.apply([delete("a.txt")])
        self.write("a.txt", LINES)
        self.assert_undo_keeps_the_file(call)

    def changed_and_changed_back(self, change):
        call = self.start_edit()
        change()
        self.write("a.txt", LINES)
        self.assert_undo_keeps_the_file(call)

    def test_a_line_that_subtx_took_out_and_somebody_put_back_is_not_the_edits(self):
        self.changed_and_changed_back(lambda: self.apply([edit("a.txt", "line h\n", "")]))

    def test_nor_is_one_that_another_agent_took_out(self):
        self.changed_and_changed_back(lambda: self.other.edit("a.txt", "line h\n", ""))
