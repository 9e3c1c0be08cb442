"""`subtx mcp` over time: calls side by side, the background, cancelling, and the server's end."""

import fcntl
import json
import os
import signal
import subprocess
import threading
from pathlib import Path

from support.calls import write
from support.harness import FULL, PATIENCE_S, wait_until
from support.mcp_client import ServerTest
from support.model_server import ModelServer, http_error

EVERYTHING = {"all": ["."]}
WORK = {"instruction": "go", "scope": EVERYTHING}
WRITE_THEN_HANG = {"calls": [write("a")]}, {"hang": True}
FOR_EVER = "sleep 600"
UPKEEP_LOCK = 2 << 60  # its offset; see journal/records/lock.h


def call_line(tool, arguments):
    params = {"name": tool, "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})


def send(server, *lines):
    """For tests that must not read the server's output."""
    server.stdin.write("".join(f"{line}\n" for line in lines).encode())
    server.stdin.flush()


def only_worker(client):
    children = Path(f"/proc/{client.process.pid}/task/{client.process.pid}/children")
    [worker] = wait_until(lambda: children.read_text().split(), "a worker")
    return int(worker)


class SideBySide(ServerTest):
    def test_of_three_delegations_at_once_one_commits_one_fails_and_one_is_killed(self):
        names = "good", "failing", "killed"
        all_written = threading.Barrier(len(names) + 1, timeout=PATIENCE_S)

        def turn(request):
            name = request.messages[1]["content"]
            if not request.tool_results():
                return {"calls": [write(name)]}
            all_written.wait()
            endings = {"good": "Done.", "failing": http_error(400, "no"), "killed": {"hang": True}}
            return endings[name]

        for name in names:
            self.write(name, "old")
        client = self.serve(*ModelServer(self, [turn] * 6).flags())
        calls = [client.start("delegate", instruction=n, scope={"write": [n]}) for n in names]
        wait_until(lambda: all_written.n_waiting == len(names))
        self.assertEqual([self.read(name) for name in names], [b"old"] * 3)
        runs = client.call("task_list")["runs"]
        os.kill(next(run["pid"] for run in runs if run["prompt"] == "killed"), signal.SIGKILL)
        all_written.wait()

        results = [client.finish(call, name != "good") for call, name in zip(calls, names)]
        self.assertEqual(
            [(result["outcome"], result["reason"]) for result in results],
            [("committed", "completed"), ("rolled_back", "failed"), ("rolled_back", "crashed")],
        )
        self.assertEqual([self.read(name) for name in names], [b"new\n", b"old", b"old"])
        self.assertEqual(client.call("status")["transactions"], [])
        self.assertEqual(client.notifications(), [])

    def test_the_server_goes_on_while_a_killed_child_waits_its_turn_to_be_recovered(self):
        client = self.serve(*self.script(*WRITE_THEN_HANG))
        call = client.start("delegate", **WORK)
        self.await_work("a")
        [run] = client.call("task_list")["runs"]
        [locks] = self.store.glob("*/locks")
        with locks.open("r+") as another_recovery:
            fcntl.lockf(another_recovery, fcntl.LOCK_EX, os.getpid(), UPKEEP_LOCK)
            os.kill(run["pid"], signal.SIGKILL)
            wait_until(lambda: client.call("task_get", id=run["id"])["status"] == "failed")
            self.assertEqual(client.request("ping")["result"], {})
            self.assertFalse(client.has_reply(call))
        self.assertEqual(client.finish(call, failed=True)["reason"], "crashed")
        self.assert_tree({})

    def test_a_killed_open_transaction_is_rolled_back_and_told(self):
        client = self.serve()
        opened = client.call("begin", scope=EVERYTHING)["id"]
        client.call("apply", id=opened, changes=[write("a")])
        os.kill(only_worker(client), signal.SIGKILL)
        self.assertEqual(client.await_notification()["result"]["reason"], "crashed")
        self.assertEqual(client.refusal("commit", id=opened)["code"], "not_open")
        self.assert_tree({})

    def test_a_killed_undo_is_not_left_half_done(self):
        self.apply([write(f"{n}") for n in range(600)])
        before = self.snapshot()
        client = self.serve()
        call = client.start("undo", verify=FOR_EVER, live=True)
        worker = only_worker(client)
        wait_until(lambda: not before.keys() <= set(os.listdir(self.root)))
        os.kill(worker, signal.SIGKILL)
        client.finish(call, failed=True)
        self.assert_tree(before)

    def test_many_calls_at_once_are_each_answered(self):
        client = self.serve()
        writes = [client.start("apply", changes=[write(f"{n}/a")]) for n in range(20)]
        tasks = [client.start("task_create", subject=str(n)) for n in range(20)]
        self.assertEqual(len({client.finish(call)["id"] for call in writes + tasks}), 40)
        self.assertEqual(len(self.snapshot()), 40)

    def test_a_client_that_is_slow_to_read_can_still_cancel(self):
        server = self.start("mcp", *self.script(*WRITE_THEN_HANG), stdin=subprocess.PIPE)
        listing = json.dumps({"jsonrpc": "2.0", "id": 2, "method": "tools/list"})
        send(server, call_line("delegate", WORK), *[listing] * 50)
        self.await_work("a")
        cancel = {"method": "notifications/cancelled", "params": {"requestId": 1}}
        send(server, json.dumps({"jsonrpc": "2.0", **cancel}))
        self.assertEqual(wait_until(self.outcomes), [("rolled_back", "cancelled")])
        self.assertEqual(len(self.finish(server).stdout.splitlines()), 50)


class Background(ServerTest):
    def test_a_slow_delegate_gives_its_id_and_later_one_notification(self):
        release = threading.Event()
        turns = [{"calls": [write("a")]}, lambda _: release.wait(PATIENCE_S) and "Done.", "Noted."]
        model = ModelServer(self, turns)
        client = self.serve(*model.flags(), "--max-wait", 0.05)
        run = {"id": client.call("delegate", **WORK)["id"]}
        wait_until(lambda: len(model.requests) == 2)
        self.assertEqual(client.call("task_wait", timeout=600, **run)["status"], "running")
        self.assertEqual(client.call("task_get", **run)["type"], "subagent")
        self.assertEqual(client.call("task_send", message="and one more", **run)["status"], "ok")
        release.set()
        result = wait_until(lambda: "outcome" in (seen := client.call("task_wait", **run)) and seen)
        self.assertEqual((result["outcome"], result["reply"]), ("committed", "Noted."))
        self.assertIn("and one more", json.dumps(model.requests[2].body))
        self.assertIn("write a", client.call("task_output", **run)["output"])
        late = client.call("task_send", failed=True, message="more", **run)
        self.assertEqual(late["status"], "terminal")
        [notification] = client.notifications()
        self.assertEqual((notification["id"], notification["status"]), (run["id"], "completed"))

    def test_the_wait_that_sees_a_command_end_carries_its_notification(self):
        client = self.serve()
        run = client.call("exec", command="echo out; exit 3", background=True)["id"]
        self.assertEqual(client.call("task_wait", failed=True, id=run)["exit_code"], 3)
        self.assertEqual([each["exit_code"] for each in client.notifications()], [3])
        page = client.call("task_output", id=run)
        self.assertEqual((page["output"], page["next_offset"]), ("out\n", None))
        self.assertEqual(page, self.subtx_json("output", run))
        self.assertEqual(client.call("task_get", id=run)["command"], "echo out; exit 3")

    def test_no_prefix_of_a_runs_id_is_taken_for_a_board_task(self):
        client = self.serve(*self.script("Done."))
        runs = [client.call("delegate", **WORK)["id"] for _ in range(12)]
        self.assertEqual([run for run in runs if run[0].isdigit()], [])
        self.assertEqual(client.call("task_get", id=runs[0][:8])["id"], runs[0])

    def test_a_run_that_ends_just_as_its_call_is_due_is_told_exactly_once(self):
        """The wait closes in on the time that a run takes, so that the two race."""
        wait_s = 0.05
        for _ in range(200 if FULL else 12):
            client = self.serve(*self.script("Done."), "--max-wait", f"{wait_s:.3f}")
            answer = client.call("delegate", **WORK)
            in_time = "outcome" in answer
            wait_until(lambda: "outcome" in client.call("task_wait", id=answer["id"]))
            client.close()
            told = [each["id"] for each in client.notifications()]
            self.assertEqual(told, [] if in_time else [answer["id"]])
            wait_s = max(0.002, wait_s * (0.8 if in_time else 1.2))

    def test_stop_returns_once_the_work_is_rolled_back(self):
        client = self.serve(*self.script(*WRITE_THEN_HANG))
        run = client.call("delegate", background=True, **WORK)["id"]
        self.await_work("a")
        self.assertEqual(client.call("task_stop", id=run)["status"], "killed")
        self.assert_tree({})
        self.assertEqual([each["status"] for each in client.notifications()], ["killed"])

    def test_a_teammate_commits_a_transaction_for_each_message(self):
        turns = {"calls": [write("a")]}, "First.", {"calls": [write("b")]}, "Second."
        client = self.serve(*self.script(*turns), "--scope", ".")
        client.call("delegate", name="writer", team="docs", **WORK)
        self.assertEqual(client.call("task_wait", id="writer")["write_targets"], ["a"])
        self.assertEqual([each["idle"] for each in client.notifications()], [True])
        client.call("task_send", id="writer@docs", message="next")
        self.assertEqual(client.call("task_wait", id="writer")["write_targets"], ["b"])
        client.close()
        self.assertEqual(sorted(self.snapshot()), ["a", "b"])
        self.assertNotEqual(self.subtx_json("ps")[0]["status"], "running")

    def test_slow_work_that_is_no_run_can_be_waited_for_and_stopped_too(self):
        client = self.serve("--max-wait", 0.05)
        slow = client.call("apply", changes=[write("a")], verify=FOR_EVER)["id"]
        self.assertEqual(client.call("task_wait", id=slow)["status"], "running")
        client.call("task_stop", id=slow)
        self.assertEqual(client.await_notification()["result"]["reason"], "cancelled")
        self.assert_tree({})
        self.assertEqual(client.call("task_wait", failed=True, id=slow)["outcome"], "rolled_back")

    def test_a_child_that_is_still_waiting_for_a_claim_is_answered_in_time(self):
        holder = self.serve()
        opened = holder.call("begin", scope={"write": ["a"]})["id"]
        holder.call("apply", id=opened, changes=[write("a", "first")])
        model = self.script({"calls": [write("a")]}, "Done.")
        client = self.serve(*model, "--wait-claims", 600, "--max-wait", 0.05)
        run = client.call("delegate", instruction="go", scope={"write": ["a"]})["id"]
        holder.call("rollback", id=opened)
        notification = client.await_notification()
        self.assertEqual((notification["id"], notification["status"]), (run, "completed"))

    def test_an_open_transaction_that_is_forgotten_rolls_back_and_says_so(self):
        client = self.serve("--timeout", 1)
        opened = client.call("begin", scope=EVERYTHING)["id"]
        notification = client.await_notification()
        self.assertEqual(notification["id"], opened)
        self.assertEqual(notification["result"]["reason"], "timeout")


class Cancelling(ServerTest):
    def test_a_cancelled_delegate_rolls_back_and_is_not_answered(self):
        client = self.serve(*self.script(*WRITE_THEN_HANG))
        call = client.start("delegate", **WORK)
        self.await_work("a")
        client.cancel(call)
        self.assertEqual(wait_until(self.outcomes), [("rolled_back", "cancelled")])
        self.assert_tree({})
        client.close()
        self.assertFalse(client.has_reply(call))

    def test_cancelling_an_answered_call_takes_nothing_back(self):
        client = self.serve(*self.script(*WRITE_THEN_HANG))

        def call_and_cancel(tool, **arguments):
            number = client.start(tool, **arguments)
            document = client.finish(number)
            client.cancel(number)
            return document["id"]

        run = call_and_cancel("delegate", background=True, **WORK)
        opened = call_and_cancel("begin", scope=EVERYTHING)
        call_and_cancel("apply", id=opened, changes=[write("b")])
        call_and_cancel("commit", id=opened)
        client.cancel(client.start("task_wait", id=run))
        self.assertEqual(client.call("task_get", id=run)["status"], "running")
        self.assertEqual(self.outcomes(), [("committed", "completed")])
        self.assert_file("b", "new\n")

    def test_inside_a_transaction_only_the_cancelled_calls_go(self):
        client = self.serve()
        opened = client.call("begin", scope=EVERYTHING)["id"]
        client.call("apply", id=opened, changes=[write("kept")])
        running = client.start("apply", id=opened, changes=[write("a")], verify=FOR_EVER)
        waiting = client.start("apply", id=opened, changes=[write("b")])
        self.await_work("a")
        client.cancel(waiting)
        client.cancel(running)
        client.call("commit", id=opened)
        self.assertEqual(list(self.snapshot()), ["kept"])

    def test_a_cancelled_commit_rolls_back_and_says_so(self):
        client = self.serve()
        opened = client.call("begin", scope=EVERYTHING)["id"]
        client.call("apply", id=opened, changes=[write("a")])
        client.cancel(client.start("commit", id=opened, verify=FOR_EVER))
        self.assertEqual(client.await_notification()["result"]["outcome"], "rolled_back")
        self.assert_tree({})

    def test_rollback_does_not_wait_for_the_call_in_progress(self):
        client = self.serve()
        opened = client.call("begin", scope=EVERYTHING)["id"]
        running = client.start("exec", id=opened, command=FOR_EVER)
        self.assertEqual(client.call("rollback", id=opened)["outcome"], "rolled_back")
        self.assertEqual(client.finish(running, failed=True)["reason"], "cancelled")


class Ending(ServerTest):
    def check_rolls_back(self, end, orderly=True):
        """Ends a server that has an open transaction, a child, and a command in the background."""
        client = self.serve(*self.script(*WRITE_THEN_HANG), start_new_session=True)
        opened = client.call("begin", scope=EVERYTHING)["id"]
        client.call("apply", id=opened, changes=[write("b")])
        run = client.call("exec", command=FOR_EVER, background=True)["id"]
        client.start("task_wait", id=run)
        client.start("delegate", **WORK)
        self.await_work("a")
        end(client.process)
        status = client.process.wait(PATIENCE_S)
        if orderly:
            self.assertEqual(status, 0)
        else:
            wait_until(lambda: len(self.outcomes()) == 3)
        self.assert_tree({})
        self.assertEqual(self.outcomes(), [("rolled_back", "cancelled")] * 3)

    def test_at_the_end_of_input(self):
        self.check_rolls_back(lambda server: server.stdin.close())

    def test_on_sigterm(self):
        self.check_rolls_back(lambda server: server.terminate())

    def test_on_sighup(self):
        self.check_rolls_back(lambda server: server.send_signal(signal.SIGHUP))

    def test_on_sigint_and_sigterm_to_its_group(self):
        self.check_rolls_back(
            lambda server: [os.killpg(server.pid, each) for each in (signal.SIGINT, signal.SIGTERM)]
        )

    def test_on_sigkill_to_its_group(self):
        self.check_rolls_back(lambda server: os.killpg(server.pid, signal.SIGKILL), orderly=False)

    def test_when_the_client_stops_reading(self):
        server = self.start("mcp", *self.script(*WRITE_THEN_HANG), stdin=subprocess.PIPE)
        send(server, call_line("delegate", WORK))
        self.await_work("a")
        server.stdout.close()
        self.assertEqual(server.wait(PATIENCE_S), 0)
        self.assert_tree({})

    def test_a_brief_call_that_is_piped_in_is_still_served(self):
        ended = self.subtx("mcp", input=call_line("apply", {"changes": [write("a")]}))
        self.assertFalse(json.loads(ended.stdout)["result"]["isError"])
        self.assert_file("a", "new\n")
