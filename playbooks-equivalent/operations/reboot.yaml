# bootstrap node reboot. The ConfigMap kube-system/bootstrap-roll says which node is being worked on, and which boots have been ended.

- {id: reboot}                    # one node at a time: check the quorum, drain, reboot, wait for health, uncordon
- {id: record, needs: [reboot]}   # delete that ConfigMap, so that the same command reboots them again
