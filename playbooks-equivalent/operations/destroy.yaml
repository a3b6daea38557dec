# bootstrap destroy.

- {id: import}                            # undo the import: take the cluster out of the Rancher that manages it
- {id: destroy, needs: [import]}          # wipe each machine that holds its keys, or delete what was created at its cloud
- {id: transfer, needs: [import]}         # on the other machines, delete the snapshot of a restore that was cut off
- {id: fence, needs: [destroy, transfer]} # with --drill, any fence that is left
- {id: state, needs: [destroy, transfer, fence]} # the state directory and the kubeconfig's entries, once the locks are released
