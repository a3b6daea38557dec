# bootstrap rekey. rekey.json in the state directory lists the lines that have ended, and the next run goes on after them.

- {id: backup}
- {id: mark, needs: [backup]}            # tell other folders, through the servers
- {id: pause, needs: [mark]}             # scheduled backups, which would pair a new snapshot with the old keys
- {id: keys, needs: [pause]}             # make the engine's, and store them
- {id: switch, needs: [keys]}            # every node takes them. From here on the old ones open nothing
- {id: kubeconfig, needs: [switch]}
- {id: grants, needs: [kubeconfig]}
- {id: pods, needs: [grants]}            # they hold the old CA and old tokens
- {id: secrets, needs: [pods]}           # after the pods, since Rancher's webhook judges every Secret
- {id: password, needs: [secrets]}
- {id: root, needs: [password]}          # store a new root CA for the ingress
- {id: follow-up, needs: [root]}         # ../cluster.yaml writes the nodes' kubeconfigs, moves Rancher's agents and resumes the backups
