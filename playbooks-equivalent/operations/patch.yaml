# bootstrap node patch. The ConfigMap kube-system/bootstrap-roll says which node is being worked on, and which boots have been ended.

- {id: patch}                    # one node at a time: check the quorum, drain, update, reboot if needed, wait for health, uncordon
- {id: record, needs: [patch]}   # delete that ConfigMap
