"""One file, support/greet.c, adds a verb to every front. The build links it into a program."""

from pathlib import Path

from support.harness import SUBTX
from support.mcp_client import ServerTest
from support.serving import ServingTest

PROGRAM = str(Path(SUBTX).with_name("subtx_with_greet"))


class WithGreet:
    def start(self, *arguments, **options):
        return super().start(*arguments, **{"program": PROGRAM, **options})


class NewVerbTest(WithGreet, ServerTest):
    def test_it_is_a_command_whose_paths_follow_the_dashes(self):
        self.assertEqual(self.subtx("greet", "you").stdout, "Hello, you.\n")
        for words, expected in (
            (("you", "--very-loudly"), {"id": "you", "very_loudly": True}),
            (("you", "--", "a", "-b"), {"id": "you", "paths": ["a", "-b"]}),
            (("--", "a"), {"paths": ["a"]}),
        ):
            self.assertEqual(self.subtx_json("greet", *words), {"greeted": expected})

    def test_it_is_in_help_the_man_page_and_the_completions(self):
        self.assertIn("wish somebody well", self.subtx("--help").stdout)
        shells = [("completions", shell) for shell in ("bash", "zsh", "fish")]
        for command in ("greet", "--help"), ("man-page",), *shells:
            page = self.subtx(*command).stdout
            self.assertIn("greet", page)
            self.assertRegex(page, r"very\\?-loudly")

    def test_it_is_a_tool_whose_arguments_are_checked(self):
        client = self.serve()
        tool = client.request("tools/list")["result"]["tools"][-1]
        self.assertEqual((tool["name"], tool["annotations"]["readOnlyHint"]), ("greet", True))
        self.assertEqual(list(tool["inputSchema"]["properties"]), ["id", "very_loudly"])
        self.assertEqual(client.call("greet", id="you"), {"greeted": {"id": "you"}})
        self.assertIn("paths", client.refusal("greet", id="you", paths=[])["message"])


class NewRouteTest(WithGreet, ServingTest):
    def test_it_is_a_route(self):
        self.serve()
        self.assertEqual(self.call("GET", "/api/greetings/you"), {"greeted": {"id": "you"}})
