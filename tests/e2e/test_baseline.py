"""The baseline as a part of the store."""

import json

from support.hooked import Claude, HookTest


class InTheStore(HookTest):
    def test_only_gc_of_everything_removes_it_and_the_loss_is_a_gap(self):
        self.write("notes.txt", "mine\n")
        agent = Claude(self)
        agent.prompt("tidy up")
        call = agent.start_shell("rm notes.txt")
        checks = json.loads(self.subtx("doctor", "--json", status=None).stdout)["checks"]
        self.assertEqual([check["status"] for check in checks if check["name"] == "store"], ["ok"])
        self.assertEqual(self.subtx_json("gc")["baseline_freed_bytes"], 0)
        self.assertGreater(self.subtx_json("gc", "--everything")["baseline_freed_bytes"], 0)
        self.assertEqual(list(self.store.rglob("baseline/*/data.mdb")), [])
        self.sh("rm notes.txt")
        call.end()
        self.assertTrue(self.subtx_json("log")[0]["gaps"])
