"""Stand-ins for the four agents, which send `subtx hook` events of the shapes that those do."""

import itertools
import json
import subprocess

from support.harness import ProjectTest

_ids = itertools.count(1)


class Call:
    """A call whose start has been told."""

    def __init__(self, agent, tool, arguments):
        self.agent, self.tool, self.arguments = agent, tool, arguments
        self.id = f"call_{next(_ids)}"
        agent.tell_call(self, started=True)

    def end(self, **more):
        self.agent.tell_call(self, started=False, **more)


class Claude:
    name = "claude"
    turn_field = "prompt_id"
    events = {"prompt": "UserPromptSubmit", True: "PreToolUse", False: "PostToolUse"}
    stop_event = "Stop"
    shell_tool = "Bash"

    def __init__(self, test, session=None, **fields):
        self.test = test
        self.session = session or f"session_{next(_ids)}"
        self.folder = test.root
        self.fields = fields

    def send(self, event, **fields):
        """Returns the answer, which may hold nothing but what the model is told."""
        whole = {"hook_event_name": event, **self.common(), **self.fields, **fields}
        return self.test.hook(self.name, json.dumps(whole))

    def common(self):
        return {"session_id": self.session, "cwd": str(self.folder)}

    def prompt(self, text):
        """Starts a turn, and returns what the model is told."""
        if self.turn_field:
            self.fields[self.turn_field] = f"turn_{next(_ids)}"
        answer = self.send(self.events["prompt"], prompt=text)
        if not answer:
            return ""
        output = answer.pop("hookSpecificOutput")
        self.test.assertEqual(output.pop("hookEventName"), self.events["prompt"])
        context = output.pop("additionalContext")
        self.test.assertEqual((answer, output), ({}, {}))
        return context

    def stop(self, **fields):
        self.test.assertEqual(self.send(self.stop_event, **fields), {})

    def tell_call(self, call, started, event=None, **more):
        fields = {"tool_name": call.tool, "tool_input": call.arguments, **more}
        if self.turn_field:
            fields["tool_use_id"] = call.id
        self.test.assertEqual(self.send(event or self.events[started], **fields), {})

    def sub_agent(self, name):
        return type(self)(self.test, self.session, **{**self.fields, "agent_id": name})

    def start_shell(self, command, **more):
        return Call(self, self.shell_tool, {"command": command, **more})

    def start_edit(self, path, old, new):
        """`old` and `new` are whole lines."""
        edit = {"file_path": str(self.folder / path), "old_string": old, "new_string": new}
        return Call(self, "Edit", edit)

    def start_write(self, path, text):
        return Call(self, "Write", {"file_path": str(self.folder / path), "content": text})

    def shell(self, command):
        call = self.start_shell(command)
        self.test.sh(command, self.folder)
        call.end()

    def edit(self, path, old, new):
        call = self.start_edit(path, old, new)
        self.test.replace(self.folder / path, old, new)
        call.end()

    def write(self, path, text):
        call = self.start_write(path, text)
        self.test.write(self.folder / path, text)
        call.end()


class Codex(Claude):
    name = "codex"
    turn_field = "turn_id"

    def start_patch(self, body):
        return Call(self, "apply_patch", {"command": f"*** Begin Patch\n{body}*** End Patch\n"})

    def start_edit(self, path, old, new):
        return self.start_patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}\n")

    def start_write(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return self.start_patch(f"*** Add File: {path}\n{lines}")


class Gemini(Claude):
    name = "gemini"
    turn_field = None
    events = {"prompt": "BeforeAgent", True: "BeforeTool", False: "AfterTool"}
    stop_event = "AfterAgent"
    shell_tool = "run_shell_command"

    def start_edit(self, path, old, new):
        return Call(self, "replace", {"file_path": path, "old_string": old, "new_string": new})

    def start_write(self, path, text):
        return Call(self, "write_file", {"file_path": path, "content": text})


class Opencode(Claude):
    name = "opencode"
    stop_event = "event:session.idle"
    shell_tool = "bash"

    def common(self):
        return {"sessionID": self.session, "directory": str(self.folder)}

    def prompt(self, text):
        answer = self.send("chat.message", text=text)
        context = answer.pop("context", "")
        self.test.assertEqual(answer, {})
        return context

    def tell_call(self, call, started):
        event = "tool.execute.before" if started else "tool.execute.after"
        answer = self.send(event, tool=call.tool, callID=call.id, args=call.arguments)
        self.test.assertEqual(answer, {})

    def sub_agent(self, name):
        child = Opencode(self.test, name)
        child.send("event:session.created", info={"id": name, "parentID": self.session})
        return child

    def start_edit(self, path, old, new):
        edit = {"filePath": str(self.folder / path), "oldString": old, "newString": new}
        return Call(self, "edit", edit)

    def start_write(self, path, text):
        return Call(self, "write", {"filePath": str(self.folder / path), "content": text})


AGENTS = (Claude, Codex, Opencode, Gemini)
LINES = "".join(f"line {name}\n" for name in "abcdefghij")


class HookTest(ProjectTest):
    def hook(self, agent, event, **options):
        """A hook runs wherever its agent does, which need not be the project."""
        ended = self.subtx("hook", agent, input=event, **{"cwd": self.base, **options})
        self.assertEqual(ended.stderr, "")
        return json.loads(ended.stdout)

    def sh(self, command, folder=None):
        subprocess.run(["sh", "-c", command], cwd=folder or self.root, env=self.env, check=True)

    def replace(self, path, old, new):
        content = self.read(path)
        self.assertIn(old.encode(), content)
        self.write(path, content.replace(old.encode(), new.encode(), 1))

    def commit_all(self):
        self.git("init", "-q")
        self.git("add", ".")
        self.git("commit", "-qm", "start", "--allow-empty")

    def log(self, **options):
        """Maps each recorded transaction's description to its exact and its inferred paths."""
        works = [each for each in self.subtx_json("log", **options) if each.get("agent")]
        told = {
            each["description"]: (
                sorted({*each["write_targets"], *each["delete_targets"]} - {*each["inferred"]}),
                sorted(each["inferred"]),
            )
            for each in works
        }
        self.assertEqual(len(told), len(works), works)
        return told

    def gaps(self):
        return [gap for each in self.subtx_json("log") for gap in each.get("gaps", [])]
