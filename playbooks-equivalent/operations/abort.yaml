# bootstrap migrate --abort.

- {id: turn}                              # from here on the migration can neither go on nor be confirmed
- {id: revoke, needs: [turn]}             # nothing starts the new Rancher again
- {id: stop, needs: [revoke]}
- {id: start, needs: [stop]}              # the old one
- {id: end, needs: [start]}
- {id: tidy-old, needs: [end]}
- {id: tidy-new, needs: [end]}
