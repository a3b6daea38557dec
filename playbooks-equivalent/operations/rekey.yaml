# bootstrap rekey. rekey.json in the state directory lists the lines that have ended, and the next run goes on after them.

- {id: backup}
- {id: pause, needs: [backup]}           # scheduled backups, which would pair a new snapshot with the old keys
- {id: keys, needs: [pause]}             # make the engine's, and the one for backups, and store them
- {id: switch, needs: [keys]}            # every node takes them. From here on the old ones open nothing
- {id: grants, needs: [switch]}
- {id: pods, needs: [grants]}            # they hold the old CA and old tokens
- {id: secrets, needs: [pods]}           # after the pods, since Rancher's webhook judges every Secret
- {id: password, needs: [secrets]}
- {id: root, needs: [password]}          # store a new root CA for the ingress
- {id: follow-up, needs: [root]}         # ../cluster.yaml writes the kubeconfigs, moves Rancher's agents and resumes the backups
