# bootstrap migrate. The lines run in four groups, and the phase in the old cluster's record says which are left.

- {id: backup}                            # of the old cluster
- {id: begin, needs: [backup]}            # the record in the old cluster
- {id: keys, needs: [begin]}              # the root CA and the admin password, into the new cluster's state directory

# Here ../cluster.yaml builds the new cluster as far as its certificate.
- {id: claim, needs: [keys]}              # the record in the new cluster
- {id: operator, needs: [claim]}          # in both, while Rancher still runs
- {id: key, needs: [operator]}
- {id: freeze, needs: [key]}              # from here on nothing but an abort starts the old Rancher
- {id: stop, needs: [freeze]}
- {id: export, needs: [stop]}             # after the stop, so that the backup lacks no write
- {id: carry, needs: [export]}
- {id: import, needs: [carry]}
- {id: compare, needs: [import]}
- {id: secrets, needs: [compare]}
- {id: local, needs: [secrets]}
- {id: hand-over, needs: [local]}
- {id: receive, needs: [hand-over]}       # from here on the new Rancher may start
- {id: tidy-new, needs: [receive]}        # before the add-ons, which may bring an operator of the user's

# Here ../cluster.yaml installs Rancher and the rest.
- {id: resume, needs: [tidy-new]}         # the clouds' operators, which were restored as stopped
- {id: tidy-old, needs: [resume]}

# Here the name is switched, the agents come back, and the user confirms.
- {id: confirm, needs: [tidy-old]}
- {id: release, needs: [confirm]}
