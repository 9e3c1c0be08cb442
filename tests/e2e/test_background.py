"""Background runs, messages and teammates, against scripted models."""

import json
import os
import shlex
import signal
import threading
import time
from pathlib import Path

from support import sandbox
from support.harness import FULL, PATIENCE_S, seeded_random, wait_until
from support.model_server import ModelServer
from support.workers import WorkerTest

HANG = {"hang": True}


def writes(path, content="new"):
    return {"calls": [{"tool": "write", "path": path, "content": content}]}


def said(request):
    return [message["content"] for message in request.messages if message["role"] == "user"]


class Gate:
    """A turn that is given only once the test opens the gate."""

    def __init__(self, test, turn):
        self.turn = turn
        self.reached = threading.Event()
        self.opened = threading.Event()
        test.addCleanup(self.opened.set)

    def __call__(self, _):
        self.reached.set()
        self.opened.wait(PATIENCE_S)
        return self.turn

    def wait(self):
        wait_until(self.reached.is_set, "the gated request")


class BackgroundCase(WorkerTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.subtx, "stop", "--all", status=None)

    def launch(self, turns, *flags, scope=".", **options):
        """Starts a child in the background, and returns its id and its model."""
        server = ModelServer(self, turns)
        arguments = ["run", "--background", "--scope", scope, *server.flags(), *flags, "the task"]
        return self.subtx_json(*arguments, **options).get("id"), server

    def launch_hanging(self, path, *flags, **options):
        run, server = self.launch([writes(path), HANG], *flags, **options)
        server.wait_until_hanging()
        return run

    def ps(self, run):
        return next(each for each in self.subtx_json("ps") if each["id"] == run)

    def send(self, run, message, status=0):
        return self.subtx_json("send", run, message, status=status).get("status")

    def kill(self, run):
        os.kill(self.ps(run)["pid"], signal.SIGKILL)
        wait_until(lambda: self.ps(run)["status"] != "running", "the run to die")

    def notifications(self):
        events = map(json.loads, (self.base / "events").read_text().splitlines())
        return [event["notification"] for event in events if event["event"] == "ended"]


class RunTest(BackgroundCase):
    def test_a_run_is_listed_while_it_works_and_wait_gives_its_result(self):
        gate = Gate(self, "All done.")
        run, _ = self.launch([writes("a"), gate], "--events", self.base / "events")
        gate.wait()
        live = self.ps(run)
        expected = {
            "type": "subagent", "status": "running", "prompt": "the task", "command": None,
            "depth": 1, "identity": None, "idle": False, "ended_at": None, "exit_code": None,
            "error": None,
        }
        self.assertEqual({key: live[key] for key in expected}, expected)
        self.assertEqual([live["usage"]["input_tokens"], live["usage"]["tool_uses"]], [10, 1])
        late = self.subtx_json("wait", run, "--timeout", "0.01", status=124)
        self.assertEqual(late["error"]["code"], "timeout")

        gate.opened.set()
        result = self.subtx_json("wait", run[:5])
        self.assertEqual(result, self.subtx_json("log")[0])
        self.assert_file("a", "new")
        ended = self.ps(run)
        self.assertEqual([ended["status"], ended["usage"]["input_tokens"]], ["completed", 20])
        self.assertIn("All done.", Path(ended["output_file"]).read_text())
        (notification,) = self.notifications()
        self.assertEqual(notification["result"], result)
        for key in "id", "type", "status", "exit_code", "error", "usage", "output_file":
            self.assertEqual(notification[key], ended[key])
        self.assertIn("committed", notification["summary"])

    def test_wait_exits_as_the_run_would_have(self):
        run, _ = self.launch([writes("a")], "--max-steps", "1")
        self.assertEqual(self.subtx_json("wait", "last", status=1)["reason"], "step_cap")
        self.assertEqual([self.ps(run)["status"], self.ps(run)["error"]["code"]],
                         ["failed", "step_cap"])
        self.assert_absent("a")

    def test_a_refusal_comes_at_once_and_leaves_no_run(self):
        self.write("a", "old")
        holder, _ = self.launch([HANG], scope="a")
        for flags, code in [
            (["--scope", "a"], "claimed"),
            (["--invocation", holder], "id_in_use"),
            (["--team", "nameless"], "usage"),
            (["--name", "a@b"], "usage"),
            (["--events", "/dev/fd/7"], "usage"),
        ]:
            model = ModelServer(self, []).flags()
            refusal = self.subtx_json("run", "--background", *model, *flags, "x", status=2)
            self.assertEqual(refusal["error"]["code"], code)
        self.assertEqual([run["id"] for run in self.subtx_json("ps")], [holder])

    def test_a_run_that_waits_for_a_claim_is_pending_and_can_be_stopped(self):
        self.write("a", "old")
        self.launch([HANG], scope="a")
        flags = ["--scope", "a", "--wait-claims", PATIENCE_S, "--invocation", "second"]
        waiting = self.start("run", "--background", *ModelServer(self, []).flags(), *flags, "x")
        wait_until(lambda: self.subtx_json("ps")[0]["status"] == "pending")
        self.assertEqual(self.subtx_json("stop", "second")["status"], "killed")
        self.finish(waiting, 2)

    def test_a_run_keeps_none_of_its_callers_descriptors_or_process_group(self):
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        run = self.launch_hanging("a", pass_fds=[writing])
        os.close(writing)
        os.set_blocking(reading, False)
        self.assertEqual(os.read(reading, 1), b"")
        self.assertNotEqual(os.getsid(self.ps(run)["pid"]), os.getsid(0))

    def test_keys_reach_the_model_but_not_the_store(self):
        run, server = self.launch(["Done."], "--key-env", "MINE", env={"MINE": "sk-only-in-memory"})
        self.subtx("wait", run)
        self.assertIn("sk-only-in-memory", server.requests[0].headers["authorization"])
        for path in filter(Path.is_file, self.store.rglob("*")):
            self.assertNotIn(b"sk-only-in-memory", path.read_bytes(), path)

    def test_stop_returns_once_the_rollback_is_done(self):
        run = self.launch_hanging("a")
        stopped = self.subtx_json("stop", run)
        self.assert_absent("a")
        self.assertEqual([stopped["status"], stopped["outcome"]], ["killed", "rolled_back"])
        self.assertEqual(self.subtx_json("wait", run, status=1)["reason"], "cancelled")
        self.assertEqual(self.subtx_json("stop", run), stopped)

    def test_stop_all_leaves_what_was_committed(self):
        done, _ = self.launch([writes("kept"), "Done."])
        self.subtx("wait", done)
        runs = {self.launch_hanging(path) for path in "ab"}
        self.assertEqual({run["id"] for run in self.subtx_json("stop", "--all")}, runs)
        self.assertEqual(os.listdir(self.root), ["kept"])
        self.assertEqual(self.subtx_json("stop", done)["outcome"], "committed")

    def test_stop_tells_of_paths_that_others_changed(self):
        run = self.launch_hanging("a", "--live")
        self.write("a", "mine")
        self.assertEqual(self.subtx_json("stop", run, status=3)["unrecovered"], ["a"])
        self.assert_file("a", "mine")
        self.subtx("recover", "--choice", "keep")
        self.assertEqual(self.subtx_json("wait", run, status=1)["unrecovered"], [])

    def test_a_dead_run_shows_as_failed_and_wait_or_stop_recovers_it(self):
        for command, status in ("wait", 1), ("stop", 0):
            (self.base / "events").unlink(missing_ok=True)
            run = self.launch_hanging("a", "--live", "--events", self.base / "events")
            self.kill(run)
            dead = self.ps(run)
            self.assertEqual([dead["status"], dead["error"]["code"]], ["failed", "worker_died"])
            self.assertEqual(self.send(run, "hello", status=2), "terminal")
            self.assert_file("a", "new")
            for _ in range(2):
                result = self.subtx_json(command, run, status=status)
                self.assertEqual([result["outcome"], result["reason"]], ["rolled_back", "crashed"])
            self.assert_absent("a")
            self.assertEqual([each["status"] for each in self.notifications()], ["failed"])

    def test_a_dead_runs_work_that_was_kept_counts_as_committed(self):
        run = self.launch_hanging("a")
        self.kill(run)
        self.subtx("recover", "--keep", run)
        self.assertEqual(self.subtx_json("wait", run)["outcome"], "committed")

    def test_wait_agrees_with_the_tree_wherever_the_run_is_killed(self):
        chance = seeded_random()
        for number in range(12):
            gate = Gate(self, {"calls": [writes(f"{number}/{n}")["calls"][0] for n in range(3)]})
            run, _ = self.launch([gate, "Done."])
            process = os.pidfd_open(self.ps(run)["pid"])
            self.addCleanup(os.close, process)
            gate.opened.set()
            time.sleep(chance.uniform(0, 0.06))
            try:
                signal.pidfd_send_signal(process, signal.SIGKILL)
            except ProcessLookupError:
                pass
            committed = self.subtx_json("wait", run, status=None)["outcome"] == "committed"
            self.assertEqual(len(list(self.root.glob(f"{number}/*"))), 3 if committed else 0)
            self.assertEqual(self.ps(run)["status"], "completed" if committed else "failed")

    def test_follow_prints_as_things_happen_and_ends_with_the_run(self):
        gate = Gate(self, "The end.")
        run, _ = self.launch([{"text": "The start.", **writes("a")}, gate])
        follower = self.start("output", run, "--follow", bufsize=0)
        self.assertEqual(follower.stdout.readline(), b"The start.\n")
        gate.opened.set()
        rest = self.finish(follower).stdout
        self.assertIn("The end.", rest)
        self.assertEqual(self.subtx_json("output", run, "--offset", "11")["output"], rest)

    def test_apply_runs_in_the_background(self):
        run = self.apply(writes("a")["calls"], "--background")["id"]
        self.assertEqual(self.subtx_json("wait", run)["write_targets"], ["a"])

    def test_an_unknown_run_is_refused_and_creates_nothing(self):
        self.assertEqual(self.subtx_json("ps"), [])
        self.assertEqual(self.subtx_json("stop", "--all"), [])
        self.assertEqual(self.send("nobody", "hello", status=2), "not_found")
        for command in "wait", "output", "stop":
            refusal = self.subtx_json(command, "nobody", status=2)
            self.assertEqual(refusal["error"]["code"], "not_found")
        self.assertFalse(self.store.exists())

    def test_a_prefix_of_several_runs_stops_none(self):
        for name in "ab":
            self.launch_hanging(name, "--invocation", f"job-{name}")
        self.assertEqual(self.subtx_json("stop", "job", status=2)["error"]["code"], "ambiguous_id")
        self.assertEqual([run["status"] for run in self.subtx_json("ps")], ["running"] * 2)


class CommandTest(BackgroundCase):
    def execute(self, script, *flags):
        flags = ["--background", "--scope", ".", *flags]
        return self.subtx_json("exec", *flags, "--", "sh", "-c", script)["id"]

    def execute_hanging(self):
        run = self.execute("echo new > a; echo ready; sleep 600")
        wait_until(lambda: self.subtx("output", run).stdout == "ready\n", "the command's output")
        return run

    def test_a_command_commits_and_its_output_is_kept_exactly(self):
        run = self.execute("printf 'out\\377'; echo new > a")
        self.assertEqual(self.subtx("output", run, "--follow").stdout, "out\udcff")
        self.assertEqual(self.subtx_json("wait", run)["write_targets"], ["a"])
        ended = self.ps(run)
        self.assertEqual([ended["type"], ended["status"], ended["exit_code"], ended["prompt"]],
                         ["shell", "completed", 0, None])
        self.assertEqual(shlex.split(ended["command"])[2], "printf 'out\\377'; echo new > a")

    def test_a_key_that_was_let_through_stays_out_of_the_store_however_it_is_printed(self):
        key = self.env["OPENAI_API_KEY"] = "sk-0123456789"
        gate = sandbox.Gate(self)
        script = (
            "echo $OPENAI_API_KEY; printf 'first %.5s' $OPENAI_API_KEY;"
            f"{gate.script}; echo ${{OPENAI_API_KEY#?????}}; printf sk-0"
        )
        run = self.execute(script, "--env", "OPENAI_API_KEY", *gate.flags)
        wait_until(lambda: "first" in self.subtx("output", run).stdout, "the first half")
        gate.open()
        self.assertEqual(self.subtx("output", run, "--follow").stdout,
                         "[$OPENAI_API_KEY]\nfirst [$OPENAI_API_KEY]\nsk-0")
        for file in filter(Path.is_file, self.store.rglob("*")):
            self.assertNotIn(key.encode(), file.read_bytes(), file)

    def test_output_as_json_says_where_to_go_on_until_the_run_has_ended(self):
        run = self.execute_hanging()
        page = {"id": run, "status": "running", "size": 6, "next_offset": 6, "output": "dy\n"}
        self.assertEqual(self.subtx_json("output", run, "--offset", 3), page)
        self.subtx("stop", run)
        self.assertIsNone(self.subtx_json("output", run)["next_offset"])

    def test_a_failing_command_gives_its_exit_code(self):
        run = self.execute("echo new > a; echo why >&2; exit 7")
        self.assertEqual(self.subtx_json("wait", run, status=1)["exit_code"], 7)
        self.assertEqual([self.ps(run)["status"], self.ps(run)["exit_code"]], ["failed", 7])
        self.assertEqual(self.subtx("output", run).stdout, "why\n")
        self.assert_absent("a")

    def test_a_command_takes_no_messages_and_can_be_stopped(self):
        run = self.execute_hanging()
        self.assertEqual(self.subtx_json("send", run, "x", status=2)["error"]["code"], "no_inbox")
        self.assertEqual(self.subtx_json("stop", run)["status"], "killed")
        self.assert_absent("a")

    def test_a_killed_run_is_not_kept_alive_by_its_command(self):
        run = self.execute_hanging()
        self.kill(run)
        self.assertEqual(self.subtx_json("wait", run, status=1)["reason"], "crashed")
        self.assert_absent("a")

    def test_a_command_has_none_of_the_workers_descriptors(self):
        run = self.execute("ls /proc/$$/fd; true")
        self.assertEqual(self.subtx("output", run, "--follow").stdout.split(), ["0", "1", "2"])

    def test_output_past_the_limit_is_cut_and_the_work_stands(self):
        run = self.execute("head -c 70000000 /dev/zero; echo new > a")
        self.subtx("wait", run)
        self.assert_file("a", "new\n")
        rest = self.subtx("output", run, "--offset", 64 << 20).stdout
        self.assertEqual(rest, "\n[the rest is left out: the output passed 64 MiB]\n")


class MessageTest(BackgroundCase):
    def test_messages_arrive_in_order_before_the_next_request(self):
        gate = Gate(self, writes("a"))
        run, server = self.launch([gate, "Done."])
        gate.wait()
        self.assertEqual([self.send(run, "one"), self.send(run, "twö")], ["ok", "ok"])
        gate.opened.set()
        self.subtx("wait", run)
        self.assertEqual(said(server.requests[1])[1:], ["one", "twö"])
        self.assertEqual(self.send(run, "late", status=2), "terminal")

    def test_a_message_during_the_final_reply_makes_the_child_go_on(self):
        first, last = Gate(self, "Done."), Gate(self, "Done now.")
        second = Gate(self, "Done again.")
        run, server = self.launch([first, second, last], "--max-steps", "3")
        for gate, message in (first, "one more"), (second, "and another"):
            gate.wait()
            self.assertEqual(self.send(run, message), "ok")
            gate.opened.set()
        last.wait()
        self.assertEqual(self.send(run, "no step is left for this", status=2), "terminal")
        last.opened.set()
        self.assertEqual(self.subtx_json("wait", run)["reply"], "Done now.")
        self.assertEqual(said(server.requests[2])[1:], ["one more", "and another"])

    def test_a_send_that_races_with_the_finish_is_read_or_refused(self):
        """The senders' head start closes in on the moment at which the answer changes."""
        head_start = 0.01
        for _ in range(200 if FULL else 12):
            gate = Gate(self, "Done.")
            run, server = self.launch([gate, {"text": "Read.", "repeat": True}])
            gate.wait()
            threading.Timer(max(head_start, 0), gate.opened.set).start()
            time.sleep(max(-head_start, 0))
            senders = {text: self.start("send", run, text, "--json") for text in ("a", "b", "c")}
            statuses = {
                text: json.loads(self.finish(sender, None).stdout)["status"]
                for text, sender in senders.items()
            }
            self.subtx("wait", run)
            accepted = [text for text, status in statuses.items() if status != "terminal"]
            self.assertCountEqual(said(server.requests[-1])[1:], accepted)
            step = max(abs(head_start) / 2, 0.003)
            head_start += step * {0: 2, 3: -1}.get(len(accepted), 0)

    def test_the_queue_is_bounded_and_what_stays_unread_is_told(self):
        run = self.launch_hanging("a")
        for number in range(64):
            self.send(run, f"message {number}")
        self.assertEqual(self.subtx_json("send", run, "x", status=2)["error"]["code"], "queue_full")
        self.subtx("stop", run)
        self.assertEqual(self.subtx("output", run).stdout.count("[unread message]"), 64)

    def test_what_a_dead_run_left_unread_is_told_once(self):
        run = self.launch_hanging("a")
        self.send(run, "too late")
        self.kill(run)
        for _ in range(2):
            self.subtx("wait", run, status=1)
        self.assertEqual(self.subtx("output", run).stdout.count("[unread message] too late"), 1)


class TeammateTest(BackgroundCase):
    def test_each_message_is_a_new_transaction_in_one_conversation(self):
        turns = [writes("a"), "First.", writes("b"), writes("c"), writes("d"), "Third."]
        flags = ["--name", "ada", "--team", "core", "--session", "s", "--max-steps", "2"]
        run, server = self.launch(turns, *flags, "--events", self.base / "events")
        results = [self.subtx_json("wait", "ada")]
        idle = self.ps(run)
        expected = {"type": "teammate", "status": "running", "idle": True, "identity": "ada@core",
                    "session": "s"}
        self.assertEqual({key: idle[key] for key in expected}, expected)
        self.assertTrue(idle["color"])
        for message, status in ("second", 1), ("third", 0):
            self.send("ada@core", message)
            results.append(self.subtx_json("wait", run, status=status))
        self.assertEqual([r["reason"] for r in results], ["completed", "step_cap", "completed"])
        self.assertEqual(len({result["id"] for result in results}), 3)
        self.assertIn("First.", json.dumps(server.requests[-1].messages))
        self.assertEqual(self.subtx_json("stop", "ada")["status"], "killed")
        self.assertEqual(sorted(os.listdir(self.root)), ["a", "d"])
        self.assertEqual(self.ps(run)["usage"]["tool_uses"], 4)
        self.assertEqual([each["idle"] for each in self.notifications()], [True] * 3 + [False])

    def test_a_message_during_its_final_reply_starts_the_next_turn(self):
        gate = Gate(self, "First.")
        run, server = self.launch([gate, "Second."], "--name", "ada", "--max-steps", "1")
        gate.wait()
        self.send(run, "more")
        gate.opened.set()
        self.assertEqual(self.subtx_json("wait", run)["reply"], "Second.")
        self.assertTrue(said(server.requests[1])[-1].endswith("more"))

    def test_a_name_is_taken_only_while_its_teammate_lives(self):
        first, _ = self.launch(["Hello."], "--name", "ada")
        self.launch([], "--name", "ada", status=2)
        self.launch(["Hello."], "--name", "ada", "--team", "other")
        self.kill(first)
        second, _ = self.launch(["Again."], "--name", "ada")
        self.assertEqual(self.subtx_json("wait", "ada@default")["id"], second)

    def test_an_idle_teammate_holds_no_claims_and_outlives_a_refused_turn(self):
        self.write("a", "old")
        run, server = self.launch(["First.", "Back."], "--name", "ada", scope="a")
        self.subtx("wait", run)
        holder, _ = self.launch([HANG], scope="a")
        self.send(run, "while it is claimed")
        self.assertEqual(self.subtx_json("wait", run, status=2)["error"]["holder"], holder)
        self.assertIn(holder, self.subtx("wait", run, status=2).stderr)
        self.subtx("stop", holder)
        self.send(run, "try again")
        self.assertEqual(self.subtx_json("wait", run)["reply"], "Back.")
        self.assertIn("while it is claimed", "".join(said(server.requests[1])))

    def test_it_ends_after_its_timeout_without_a_message(self):
        run, _ = self.launch(["Hello."], "--name", "ada", "--timeout", "1.5")
        self.subtx("wait", run, "--ended", status=None)
        self.assertEqual([self.ps(run)["status"], self.ps(run)["idle"]], ["completed", False])
        self.assertEqual(self.send(run, "late", status=2), "terminal")

    def test_death_in_a_later_turn_is_not_taken_for_the_earlier_commit(self):
        run, server = self.launch([writes("a"), "First.", writes("b"), HANG], "--name", "ada")
        self.subtx("wait", run)
        self.send(run, "more")
        server.wait_until_hanging()
        self.kill(run)
        self.assertEqual(self.subtx_json("wait", run, status=1)["reason"], "crashed")
        self.assertEqual(os.listdir(self.root), ["a"])
